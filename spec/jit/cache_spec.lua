local helpers = require "spec.support.helpers"
local utils = require "pl.utils"

local shell = helpers.shell

-- Prints its result, then how often it compiled.
local PROGRAM = [[
  local x = lt.empty({1}, "int32")
  lt.kernel('#include <value.h>\n__global__ void k(int* x) { *x = VALUE; }', "k",
            {include = os.getenv "FOLDER"})({grid = 1, block = 1}, x)
  io.write(x:item(), " ", lt.counters().compiles, "\n")]]

local function command(folder, cache)
  return helpers.command(
    PROGRAM,
    ("FOLDER=%s LUNATILE_CACHE=%s"):format(folder, cache or folder .. "/cache")
  )
end

local function define(folder, value)
  utils.writefile(folder .. "/value.h", "#define VALUE " .. value)
  return folder
end

describe("the disk cache", function()
  it("serves a later process, until a header changes", function()
    local folder = define(helpers.temporary_folder(), 1)
    assert.equal("1 1\n", shell(command(folder)).out)
    assert.equal("1 0\n", shell(command(folder)).out)
    assert.equal("2 1\n", shell(command(define(folder, 2))).out)
    assert.equal("", shell(("find %s/cache -perm /077"):format(folder)).out)
  end)

  it("rebuilds a damaged entry", function()
    local folder = define(helpers.temporary_folder(), 3)
    shell(command(folder))
    for _, damage in ipairs {
      "truncate -s 700 $f",
      ": >$f",
      "printf XX | dd of=$f bs=1 seek=900 conv=notrunc",
    } do
      assert.is_true(shell(("for f in %s/cache/*/*; do %s; done"):format(folder, damage)).ok)
      assert.equal("3 1\n", shell(command(folder)).out)
    end
    assert.equal("3 0\n", shell(command(folder)).out)
  end)

  it("only costs time when it cannot be written", function()
    local folder = define(helpers.temporary_folder(), 4)
    assert.equal("4 1\n", shell(command(folder, folder .. "/value.h/cache")).out)
  end)

  it("is not trusted once others can write to it", function()
    local folder = define(helpers.temporary_folder(), 5)
    shell(("%s; chmod 777 %s/cache/*"):format(command(folder), folder))
    assert.equal("5 1\n", shell(command(folder)).out)
  end)

  it("can be shared, empty, by eight processes", function()
    local folder = define(helpers.temporary_folder(), 6)
    local together = shell(("for i in 1 2 3 4 5 6 7 8; do %s & done; wait"):format(command(folder)))
    assert.equal(8, select(2, together.out:gsub("6 [01]\n", "")))
    assert.equal("1\n", shell(("ls %s/cache/* | wc -l"):format(folder)).out)
    assert.equal("6 0\n", shell(command(folder)).out)
  end)
end)
