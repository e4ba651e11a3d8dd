local lt = require "lunatile"
local utils = require "pl.utils"

local helpers = {}

helpers.DTYPES = {
  "bool",
  "int8",
  "uint8",
  "int16",
  "int32",
  "int64",
  "float16",
  "bfloat16",
  "float32",
  "float64",
}

-- busted gives `it` and `pending` to spec files only.
local function only_if(is_possible, reason)
  return function(name, body)
    local spec = getfenv(2)
    spec.it(name, function()
      if not is_possible() then
        spec.pending(reason)
      end
      body()
    end)
  end
end

local function only_on(kind, reason)
  return only_if(function()
    return lt.device().kind == kind
  end, reason)
end

-- Gives an `it` for specs that need this program.
function helpers.it_with(program)
  return only_if(function()
    return helpers.shell("command -v " .. program).ok
  end, "needs " .. program)
end

helpers.it_on_gpu = only_on("cuda", "needs a GPU")
helpers.it_on_sim = only_on("sim", "only the simulator survives this fault")

function helpers.raises(part, fn, ...)
  local ok, message = pcall(fn, ...)
  assert(not ok, "expected an error with: " .. part)
  message = type(message) == "table" and message.message or message
  assert(message:find(part, 1, true), ("no %q in: %s"):format(part, message))
  return message
end

function helpers.shell(command)
  local ok, _, out, err = utils.executeex("(" .. command .. "\n)")
  return { ok = ok, out = out, err = err }
end

-- The command that runs Lua code in a new process.
function helpers.command(code, environment)
  return ("%s scripts/lunatile -e %s"):format(environment or "", utils.quote_arg(code))
end

function helpers.run(code, environment)
  return helpers.shell(helpers.command(code, environment))
end

function helpers.temporary_folder()
  local folder = helpers.shell("mktemp -d").out:gsub("\n", "")
  getfenv(2).finally(function()
    helpers.shell("chmod -R u+w " .. folder .. "; rm -rf " .. folder)
  end)
  return folder
end

function helpers.read(path)
  return assert(utils.readfile(path, true))
end

function helpers.write(path, contents)
  assert(utils.writefile(path, contents, true))
  return path
end

-- Writes each file into the folder, and gives the folder.
function helpers.fill(folder, files)
  for name, contents in pairs(files) do
    helpers.write(folder .. "/" .. name, contents)
  end
  return folder
end

-- The lunatile command, for use from any folder.
helpers.LUNATILE = utils.quote_arg(require("pl.path").abspath "scripts/lunatile")

function helpers.lunatile_in(folder, arguments)
  return helpers.shell(("cd %s && %s %s"):format(folder, helpers.LUNATILE, arguments))
end

-- A kernel named k with these parameters and this body.
function helpers.kernel(parameters, body, options)
  local source = ('%s\nextern "C" __global__ void k(%s) {\n%s\n}'):format(
    options and options.before or "",
    parameters,
    body
  )
  return lt.kernel(source, "k", options and options.kernel)
end

function helpers.list(count, value_at)
  local list = {}
  for i = 1, count do
    list[i] = value_at(i)
  end
  return list
end

return helpers
