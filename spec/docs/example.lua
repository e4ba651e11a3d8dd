-- Runs one example of the docs, and checks what its lines print against their comments:
--
--   print(x) --> 1  2, for a reason        words after ", for" are not compared
--   print(i) --> 1, then 2; then 3         in a loop
--   --> text                               for the line above; "--" and blanks continue it

local source = assert(io.open(arg[1])):read "*a"

local function normal(text)
  return (text:gsub("%s+", " "):match "^ ?(.-) ?$")
end

local wanted, printed, number, open = {}, {}, 0, nil
for line in source:gmatch "([^\n]*)\n" do
  number = number + 1
  local code, claim = line:match "^%s*(.-)%-%->(.*)"
  if claim then
    open = code == "" and number - 1 or number
    wanted[open] = claim
  elseif open and line:find "^%-%-  " then
    wanted[open] = wanted[open] .. line:sub(3)
  else
    open = nil
  end
end

_G.lt = require "lunatile"
function _G.print(...)
  local line, texts = debug.getinfo(2, "l").currentline, {}
  for i = 1, select("#", ...) do
    texts[i] = tostring((select(i, ...)))
  end
  printed[line] = (printed[line] and printed[line] .. ", then " or "") .. table.concat(texts, " ")
end
assert(loadstring(source, "=example"))()

for line, claim in pairs(wanted) do
  local want = normal(claim):gsub(", for .*", ""):gsub("; then ", ", then ")
  local got = normal(printed[line] or "nothing"):gsub("example:%d+: ", "")
  assert(got == want, ("line %d prints '%s', and claims '%s'"):format(line, got, want))
end
