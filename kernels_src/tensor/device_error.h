/* Bad input that only a kernel can see. It stores one of these in the context's error word. */
#pragma once

enum {
    DEVICE_ERROR_NONE,
    DEVICE_ERROR_GATE,
    DEVICE_ERROR_OFFSETS,
    DEVICE_ERROR_SAVED,
    DEVICE_ERROR_SETTING,
    DEVICE_ERROR_TOKEN,
    DEVICE_ERROR_LATE_RANK
};
