-- Runs busted in a LuaJIT that has preloaded AddressSanitizer.

local core = require "lunatile.core"
local ffi = require "ffi"

-- Child processes are not ours to check.
ffi.cdef "int unsetenv(const char *name);"
ffi.C.unsetenv "LD_PRELOAD"

-- LeakSanitizer cannot see pointers in Lua's heap, so closing Lua must release everything.
ffi.gc(core.context(), core.C.lt_context_release)

require "busted.runner" { standalone = false }
