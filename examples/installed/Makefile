# Builds ../mode.c against an installed lunatile:
#   PKG_CONFIG_PATH=PREFIX/lib/pkgconfig make && ./mode
mode: ../mode.c
	$(CC) $< $(shell pkg-config --cflags --libs lunatile) -o $@
