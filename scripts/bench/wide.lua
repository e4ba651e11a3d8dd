-- Sixty seeded cases of each operation that no other benchmark lists, from tiny to gigabytes.

local function run()
  for _, family in ipairs { "tensor", "mode", "matmul", "sampling", "delta" } do
    require(family).run_wide()
  end
end

return { run = run }
