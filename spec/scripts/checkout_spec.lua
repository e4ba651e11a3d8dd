-- The scripts of a checkout, each run in a scratch copy around a stand-in project. apt-get, sudo
-- and python3 are stand-ins too, so nothing is installed and no network is used.

local utils = require "pl.utils"

local quote = utils.quote_arg

local PROJECT = [[
cmake_minimum_required(VERSION 4.4)
project(stand_in NONE)
add_custom_command(OUTPUT liblunatile.so lua/lunatile/cdef.lua
  COMMAND sh ${CMAKE_SOURCE_DIR}/core/build.sh ${CMAKE_SOURCE_DIR} ${LUNATILE_CUDA_ROOT}
  DEPENDS core/cdef.lua core/build.sh VERBATIM)
add_custom_target(library ALL DEPENDS liblunatile.so)
]]

local BUILD = [[
mkdir -p lua/lunatile && cp "$1/core/cdef.lua" lua/lunatile/ && echo "$2" >liblunatile.so
]]

-- Lays out what the real wheels hold, under the folder that follows --target.
local PIP = [[
echo "$@" >>pip.log
case "$*" in *--version) exit ;; esac
while [ "$1" != --target ]; do shift; done
mkdir -p "$2/nvidia" && cp -r toolkit "$2/nvidia/cu13"
]]

local scratch, checkout

local function run(command)
  local environment = "unset LUNATILE_BUILD LUNATILE_TEST_JOBS; "
    .. 'export PATH="$PWD/bin:$PATH" LUNATILE_CUDA_ROOT="$PWD/toolkit"; '
  local line = ("(cd %s || exit; %s%s\n)"):format(quote(checkout), environment, command)
  local ok, _, out, err = utils.executeex(line)
  return { ok = ok, out = out, err = err }
end

local function write(path, text)
  assert(run(('mkdir -p "$(dirname %s)"'):format(path)).ok)
  assert(utils.writefile(checkout .. "/" .. path, text))
end

local function stub(name, body)
  write("bin/" .. name, "#!/bin/sh\n" .. body)
  assert(run("chmod +x bin/" .. name).ok)
end

local function assert_contains(text, part)
  assert.is_truthy(text:find(part, 1, true), ("no %q in:\n%s"):format(part, text))
end

local function create_checkout()
  scratch = select(3, utils.executeex("mktemp -d")):gsub("\n", "")
  checkout = scratch .. "/a checkout"
  local copy = "mkdir %s && cp -r --parents scripts .busted spec/support/output.lua %s"
  assert(utils.executeex(copy:format(quote(checkout), quote(checkout))))
  write("CMakeLists.txt", PROJECT)
  write("core/build.sh", BUILD)
  write("core/cdef.lua", 'return "first"')
  write("lua/lunatile/main.lua", 'print(require "lunatile.cdef", ...) os.exit(tonumber(arg[1]))')
  for _, file in ipairs { "include/cuda.h", "include/nvrtc.h", "lib/libnvrtc.so.13" } do
    write("toolkit/" .. file, "")
  end
  for _, name in ipairs { "apt-get", "sudo", "python3" } do
    stub(name, "exit 1")
  end
end

local function remove_checkout()
  utils.executeex("rm -rf " .. quote(scratch))
end

describe("scripts/lunatile", function()
  before_each(create_checkout)
  after_each(remove_checkout)

  it("builds once, and says so on stderr only", function()
    local first = run "scripts/lunatile"
    assert.equal("first\n", first.out)
    assert_contains(first.err, "building")
    assert.same({ ok = true, out = "first\n", err = "" }, run "scripts/lunatile")
  end)

  it("passes on arguments and the exit status, through a link in another folder", function()
    local result = run [[ln -s "$PWD/scripts/lunatile" ../lt; cd ..; ./lt 7 "a b"; echo $?]]
    assert.equal("first\t7\ta b\n7\n", result.out)
  end)

  it("leaves stdin to the script while it builds", function()
    write("core/build.sh", "cat >/dev/null\n" .. BUILD)
    write("core/cdef.lua", "return io.read()")
    assert.equal("piped\n", run("echo piped | scripts/lunatile").out)
  end)

  it("rebuilds after an edit, even one with an earlier date", function()
    run "scripts/lunatile"
    write("core/cdef.lua", 'return "second"')
    assert.equal("second\n", run("scripts/lunatile").out)
    run "sleep 0.05" -- file times are coarser than the clock
    write("core/cdef.lua", 'return "third"')
    assert.equal("third\n", run("touch -d 2001-01-01 core/cdef.lua; scripts/lunatile").out)
  end)

  it("rebuilds in a checkout that has moved", function()
    assert.equal("first\n", run("scripts/setup; cp -a . ../moved; ../moved/scripts/lunatile").out)
  end)

  it("builds where LUNATILE_BUILD says", function()
    assert.is_true(run("LUNATILE_BUILD=out scripts/lunatile && test -d out -a ! -e build").ok)
  end)

  it("shows a failed build, and does not run the old one", function()
    run "scripts/lunatile"
    write("core/build.sh", "echo no such luck; exit 1")
    for _ = 1, 2 do
      local result = run "scripts/lunatile"
      assert.same({ false, "" }, { result.ok, result.out })
      assert_contains(result.err, "no such luck")
    end
  end)

  it("builds once for processes that start together", function()
    local result = run "for i in 1 2 3 4 5 6; do scripts/lunatile & done; wait"
    assert.equal(("first\n"):rep(6), result.out)
    assert.equal(1, select(2, result.err:gsub("building", "")))
  end)

  it("prints the command for a package that it cannot install", function()
    stub("cc", "exit 1") -- as when xxhash.h is missing
    local result = run "scripts/lunatile"
    assert.same({ false, "" }, { result.ok, result.out })
    assert_contains(result.err, "apt-get install -y libxxhash-dev libjansson-dev libdlpack-dev\n")
  end)

  it("refuses a LUNATILE_CUDA_ROOT that is no toolkit", function()
    local result = run "LUNATILE_CUDA_ROOT=core scripts/lunatile"
    assert.is_false(result.ok)
    assert_contains(result.err, "LUNATILE_CUDA_ROOT=core lacks")
  end)

  for version, wheel in pairs { [12040] = "nvrtc-cu12==12.", [13000] = "nvrtc==13.5." } do
    it(("takes NVRTC from the wheels that suit driver %d"):format(version), function()
      stub("python3", PIP)
      write("driver.c", ("int cuDriverGetVersion(int *v) { *v = %d; return 0; }"):format(version))
      local result = run [[cc -shared -fPIC driver.c -o libcuda.so.1 &&
        LD_LIBRARY_PATH="$PWD:$LD_LIBRARY_PATH" LUNATILE_CUDA_ROOT=pip scripts/lunatile]]
      assert.equal("first\n", result.out)
      assert_contains(run("cat pip.log").out, wheel)
      assert_contains(run("cat build/liblunatile.so").out, "a checkout/.deps/cuda")
    end)
  end

  it("prints a command that fetches the wheels when it cannot", function()
    stub("python3", 'test "$3" = --version')
    local result = run "LUNATILE_CUDA_ROOT=pip scripts/lunatile"
    assert.is_false(result.ok)
    stub("python3", PIP)
    assert.is_true(run(result.err:match("or run:\n(.*)")).ok)
    stub("python3", 'test "$3" = --version')
    assert.equal("first\n", run("LUNATILE_CUDA_ROOT=pip scripts/lunatile").out)
  end)
end)

describe("scripts/test", function()
  before_each(create_checkout)
  after_each(remove_checkout)

  local PASSING = 'it("passes", function() end)\n'

  local function assert_ends(ok, totals, result)
    assert.same({ ok, totals }, { result.ok, result.out:match("([^\n]*)\n$") })
  end

  it("totals the files, and gives the reason for each skip", function()
    write("spec/a_spec.lua", PASSING .. 'it("flies", function() pending "needs wings" end)')
    write("spec/deep/b_spec.lua", 'require "spec.support.x"\n' .. PASSING)
    write("spec/support/x.lua", "")
    for _, command in ipairs { "scripts/test", "LUNATILE_TEST_JOBS=1 scripts/test" } do
      local result = run(command)
      assert_ends(true, "2 passed, 0 failed, 1 skipped", result)
      assert_contains(result.out, "skipped: flies: needs wings\n")
    end
    assert_ends(true, "1 passed, 0 failed, 0 skipped", run "cd spec; ../scripts/test deep/")
  end)

  it("counts failures, errors and files that do not load", function()
    write("spec/a_spec.lua", PASSING .. 'it("fails", function() assert.equal(1, 2) end)')
    write("spec/b_spec.lua", 'it("raises", function() error "out of cheese" end)')
    write("spec/c_spec.lua", "not Lua")
    local result = run "scripts/test"
    assert_ends(false, "1 passed, 3 failed, 0 skipped", result)
    assert_contains(result.out, "out of cheese")
  end)

  it("counts a process that dies or leaves early, and names the spec", function()
    local call = 'local ffi = require "ffi" ffi.cdef "int raise(int); void _exit(int);" ffi.C.'
    write("spec/a_spec.lua", PASSING .. ('it("dies", function() %sraise(9) end)'):format(call))
    write("spec/b_spec.lua", ('it("leaves", function() %s_exit(0) end)'):format(call))
    local result = run "scripts/test"
    assert_ends(false, "1 passed, 2 failed, 0 skipped", result)
    assert_contains(result.out, 'status 137 in "dies"')
  end)

  it("asks once for gnuplot and tmux, and runs the specs without them", function()
    write("spec/a_spec.lua", PASSING)
    local hide = "has() { [[ $1 != gnuplot && $1 != tmux ]] && command -v $1 >/dev/null; }"
    assert(run(("echo %s >>scripts/common.sh"):format(quote(hide))).ok)
    local first, second = run "scripts/test", run "scripts/test"
    assert_ends(true, "1 passed, 0 failed, 0 skipped", first)
    assert_contains(first.err, "apt-get install -y gnuplot-nox tmux")
    assert_ends(true, "1 passed, 0 failed, 0 skipped", second)
    assert.equal("", second.err)
  end)

  it("fails when nothing ran", function()
    assert_ends(false, "0 passed, 0 failed, 0 skipped", run "scripts/test")
    write("spec/a_spec.lua", PASSING)
    assert_ends(false, "0 passed, 0 failed, 0 skipped", run "scripts/test --filter=absent")
  end)
end)
