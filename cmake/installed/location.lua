-- Where an installed copy's other parts lie, seen from share/lua/5.1/lunatile.

local prefix = debug.getinfo(1, "S").source:match "^@(.*/)" .. "../../../../"
return {
  library = prefix .. "lib/liblunatile.so",
  headers = prefix .. "include",
  scripts = prefix .. "share/lunatile",
}
