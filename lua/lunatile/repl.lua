-- A prompt that prints what each expression gives, and waits for the rest of an open statement.

local function compile(source)
  local chunk = loadstring("return " .. source, "=input")
  if chunk then
    return chunk
  end
  return loadstring(source, "=input")
end

local function show(ok, ...)
  if not ok then
    io.stderr:write(tostring((...)), "\n")
  elseif select("#", ...) > 0 then
    show(pcall(print, ...))
  end
end

return function()
  _G.lt = require "lunatile"
  local pending = ""
  while true do
    io.stderr:write(pending == "" and "lt> " or "... ")
    local line = io.read()
    if not line then
      return io.stderr:write "\n"
    end
    local source = pending .. line .. "\n"
    local chunk, failure = compile(source)
    pending = failure and failure:find "<eof>'?$" and source or ""
    if chunk then
      show(pcall(chunk))
    elseif pending == "" then
      show(false, failure)
    end
  end
end
