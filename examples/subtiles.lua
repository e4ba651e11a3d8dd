-- Sub-tiles of a swizzled tile: scripts/lunatile examples/subtiles.lua
-- A swizzled tile is stored one swizzle-wide block after another. The library's descriptors start
-- from the parent tile and are exact. Those that subtiles.cu works out as if rows were dense are
-- right only while a row is a single block.

local lt = require "lunatile"

local source = arg[0]:gsub("lua$", "cu")

print "Share of wrong outputs in a float32 128 x K x 128 product of small integers"
print "   K  swizzle   sub-tiles of 8    16    32   dense descriptors"
for _, k in ipairs { 32, 64, 128 } do
  local a = lt.randint(-4, 5, { 128, k }):to "float32"
  local b = lt.randint(-4, 5, { 128, k }):to("float32"):transpose(1, 2)
  local want = lt.reference.matmul(a, b)
  for _, swizzle in ipairs { 0, 32, 64, 128 } do
    local kernel = lt.kernel_file(source, "subtiles", { defines = { K = k, SWIZZLE = swizzle } })
    local function wrong(sub, dense)
      local c, launch = lt.empty { 128, 128 }, { grid = 1, block = 256, shared = 1024 * (k + 1) }
      kernel(launch, lt.tensor_map(a), lt.tensor_map(b), c, sub, dense)
      return 100 * c:ne(want):sum():item() / 128 ^ 2
    end
    local shares = { wrong(8, false), wrong(16, false), wrong(32, false) }
    assert(math.max(unpack(shares)) == 0, "a sub-tile was misread")
    local line = ("%4d  %7s  %14.0f%% %4.0f%% %4.0f%%"):format(
      k,
      swizzle == 0 and "none" or swizzle,
      unpack(shares)
    )
    if swizzle == 128 then
      local dense = wrong(8, true)
      assert(k == 32 and dense == 0 or k > 32 and dense > 90, "the mistake did not show")
      line = ("%s  %17.0f%%"):format(line, dense)
    end
    print(line)
  end
end
print "All checks passed."
