local helpers = require "spec.support.helpers"
local utils = require "pl.utils"

local shell = helpers.shell

describe("the lunatile command", function()
  it("runs a script with its arguments and exit status", function()
    local result =
      shell [[echo 'print(arg[1], ...) os.exit(3)' | scripts/lunatile - "a b"; echo $?]]
    assert.equal("a b\ta b\n3\n", result.out)
  end)

  it("fails with a script's error", function()
    local result = helpers.run "lt.zeros('x')"
    assert.is_false(result.ok)
    assert.matches("(command line):1: lt.zeros: shape", result.err, 1, true)
    assert.matches("cannot open missing.lua", shell("scripts/lunatile missing.lua").err)
    assert.matches("no benchmark 'nothing'", shell("scripts/lunatile bench nothing").err)
  end)

  it("refuses a target that Hopper's kernels cannot be compiled for", function()
    local result = helpers.run("lt.device()", "LUNATILE_DEVICE=sim LUNATILE_ARCH=compute_90")
    assert.matches("take sm_90a or compute_89", result.err)
  end)

  it("describes the device", function()
    local said = shell("scripts/lunatile info").out
    assert.matches("target +sm_%d+.*\ndriver .*\nNVRTC +%d.*\nNCCL .*\nMPI .*\ncache +/", said)
  end)

  it("runs a user's specs, with their status", function()
    local spec = 'require "lunatile.testing" it("x", function() assert.allclose(%s, { 1 }) end)'
    local folder = helpers.temporary_folder()
    for value, passes in pairs { true, false } do
      local tensor = ('require("lunatile").tensor { %d }'):format(value)
      helpers.write(folder .. "/x_spec.lua", spec:format(tensor))
      local result = helpers.lunatile_in(folder, "test x_spec.lua")
      assert.equal(passes, result.ok)
      assert.matches(passes and "1 success" or "1 failure", result.out)
    end
  end)

  it("prompts, prints values and survives errors", function()
    local input = [[x = lt.tensor{1,\n2}\nerror "oops"\nx:numel()\n]]
    local result = shell(("printf '%s' | scripts/lunatile"):format(input))
    assert.same({ true, "2\n" }, { result.ok, result.out })
    assert.matches("oops", result.err)
  end)
end)

describe("the examples", function()
  for path in shell("ls examples/*.lua").out:gmatch "%S+" do
    it(path .. " passes its checks", function()
      local result = shell("scripts/lunatile " .. path)
      assert(result.ok, result.err)
      assert.matches("All checks passed", result.out)
    end)
  end
end)

describe("the C library", function()
  it("serves a program that has only the header", function()
    local program = helpers.temporary_folder() .. "/mode"
    local build = utils.quote_arg(os.getenv "LUNATILE_BUILD")
    local compile = "cc -std=c11 -Wall -Werror -Icore/include examples/mode.c "
      .. "-L%s -Wl,-rpath,%s -llunatile -o %s && %s"
    local result = shell(compile:format(build, build, program, program))
    assert.same({ ok = true, out = "mode 4, count 2\n", err = "" }, result)
  end)
end)
