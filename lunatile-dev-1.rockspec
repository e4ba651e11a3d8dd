rockspec_format = "3.0"
package = "lunatile"
version = "dev-1"
-- `luarocks make` builds the clone that it is run in.
source = { url = "git+file://." }
description = { summary = "CUDA kernels compiled at run time, specialised on measured alignment" }
supported_platforms = { "linux" }
-- scripts/setup takes LuaJIT, dkjson and luassert from the system, with the C libraries.
dependencies = { "lua == 5.1" }

-- LuaRocks moves the command and the modules into its tree, and leaves the rest in the rock's folder.
build = {
  type = "command",
  build_command = "LUNATILE_BUILD=build/rock scripts/setup",
  install_command = [[
    set -e
    root="$(PREFIX)/root"
    cmake --install build/rock --prefix "$root"
    mkdir -p "$(BINDIR)" "$(LUADIR)"
    mv "$root/bin/lunatile" "$(BINDIR)"
    mv "$root"/share/lua/5.1/* "$(LUADIR)"
    printf 'return { library = [=[%s]=], headers = [=[%s]=], scripts = [=[%s]=] }\n' \
      "$root/lib/liblunatile.so" "$root/include" "$root/share/lunatile" \
      >"$(LUADIR)/lunatile/location.lua"]],
}
