-- The fixtures were written by NumPy, ml_dtypes and safetensors, from arange(6).reshape(2, 3).

local ffi = require "ffi"
local helpers = require "spec.support.helpers"
local json = require "dkjson"
local lt = require "lunatile"

local raises, read, write = helpers.raises, helpers.read, helpers.write
local FIXTURES, VALUES = "spec/io/fixtures/", { { 0, 1, 2 }, { 3, 4, 5 } }

local function little_endian(number, bytes)
  return ffi.string(ffi.new("uint64_t[1]", number), bytes)
end

local function npy(descr, shape, data)
  local header = ("{'descr': %s, 'fortran_order': False, 'shape': %s}\n"):format(descr, shape)
  return "\147NUMPY\1\0" .. little_endian(#header, 2) .. header .. data
end

local function safetensors(entries, data)
  local fields = {}
  for name, entry in pairs(entries) do
    fields[name] = { dtype = entry[1], shape = entry[2], data_offsets = { entry[3], entry[4] } }
  end
  return little_endian(#json.encode(fields), 8) .. json.encode(fields) .. data
end

local function contents_of(x)
  return { x.dtype, x.shape, x:totable() }
end

describe("lt.load", function()
  it("reads every dtype of a safetensors file, and its metadata", function()
    local tensors, metadata = lt.load(FIXTURES .. "all.safetensors")
    for _, dtype in ipairs(helpers.DTYPES) do
      local want = dtype == "bool" and { { false, true, true }, { true, true, true } } or VALUES
      assert.same({ dtype, { 2, 3 }, want }, contents_of(tensors[dtype]))
    end
    assert.same({ "float32", {}, 2.5 }, contents_of(tensors.scalar))
    assert.same({ "int32", { 0, 3 }, {} }, contents_of(tensors.empty))
    assert.same({ note = 'naïve "text"' }, metadata)
  end)

  it("reads .npy files of each version, order and byte order", function()
    local dtypes = { float32 = "float32", bfloat16 = "bfloat16", fortran_big_endian_v2 = "int16" }
    for name, dtype in pairs(dtypes) do
      local x = lt.load(FIXTURES .. name .. ".npy")
      assert.same({ dtype, { 2, 3 }, VALUES }, contents_of(x))
      assert.is_true(x:is_contiguous())
    end
    assert.same({ "float64", {}, 2.5 }, contents_of(lt.load(FIXTURES .. "scalar_v3.npy")))
    local path = helpers.temporary_folder() .. "/x"
    assert.equal(258, lt.load(write(path, npy("'>i4'", "(1L,)", "\0\0\1\2"))):item())
  end)

  it("reads the tensors that are named, beside one that it cannot hold", function()
    local entries = { a = { "U16", { 1 }, 0, 2 }, b = { "I8", { 1 }, 2, 3 } }
    local path = write(helpers.temporary_folder() .. "/x", safetensors(entries, "\0\0\7"))
    assert.equal(7, lt.load(path, { names = { "b" } }).b:item())
    raises("unknown tensor 'bb'; did you mean 'b'?", lt.load, path, { names = { "bb" } })
    raises("without a name", lt.load, FIXTURES .. "float32.npy", { names = { "b" } })
  end)

  it("refuses a bad file by name, before it allocates", function()
    local good = { "I8", { 2 }, 0, 2 }
    local cases = {
      ["no dtype complex64"] = npy("'<c8'", "(1,)", "12345678"),
      ["a structured array"] = npy("[('a', '<i4')]", "(1,)", "1234"),
      ["takes 4000000000 bytes, and the file has 1"] = npy("'<f4'", "(1000000000,)", "1"),
      ["not a list of sizes"] = npy("'<f4'", "(-1,)", ""),
      ["at most 8 dimensions"] = npy("'|i1'", "(1, 1, 1, 1, 1, 1, 1, 1, 1)", "1"),
      ["more than 2^48"] = npy("'|i1'", "(4294967296, 4294967296)", ""),
      ["no dtype F8_E4M3"] = safetensors({ a = good, b = { "F8_E4M3", { 1 }, 2, 3 } }, "123"),
      ["overlaps another"] = safetensors({ a = good, b = good }, "12"),
      ["follows a gap"] = safetensors({ a = { "I8", { 1 }, 1, 2 } }, "12"),
      ["takes 8 bytes, and the file has 2"] = safetensors({ a = { "F32", { 2 }, 0, 2 } }, "12"),
      ["belong to no tensor"] = safetensors({ a = good }, "123"),
      ["the format allows 100 MB"] = little_endian(2 ^ 63, 8) .. "{}",
      ["not valid JSON"] = little_endian(2, 8) .. "{]",
      ["a zip archive"] = "PK\3\4 and the rest",
      ["a Git LFS pointer"] = "version https",
    }
    local path = helpers.temporary_folder() .. "/bad"
    lt.trim()
    lt.reset_peak()
    local peak = lt.counters().peak_bytes
    for why, bytes in pairs(cases) do
      assert.matches(path, raises(why, lt.load, write(path, bytes)), 1, true)
    end
    for _, name in ipairs { "all.safetensors", "float32.npy" } do
      local whole = read(FIXTURES .. name)
      for length = 0, #whole - 1, 7 do
        raises("truncated", lt.load, write(path, whole:sub(1, length)))
      end
    end
    assert.equal(peak, lt.counters().peak_bytes)
  end)
end)

describe("lt.save", function()
  it("writes the bytes that NumPy does", function()
    local path = helpers.temporary_folder() .. "/x.npy"
    for _, dtype in ipairs { "float32", "bfloat16" } do
      lt.save(path, lt.tensor({ { 0, 3 }, { 1, 4 }, { 2, 5 } }, dtype):transpose(1, 2))
      assert.equal(read(FIXTURES .. dtype .. ".npy"), read(path))
    end
  end)

  it("writes what it has read", function()
    local path = helpers.temporary_folder() .. "/it's `x`.safetensors"
    local tensors, metadata = lt.load(FIXTURES .. "all.safetensors")
    lt.save(path, tensors, { metadata = metadata })
    local again, metadata_again = lt.load(path)
    assert.same(metadata, metadata_again)
    for name, x in pairs(tensors) do
      assert.same(contents_of(x), contents_of(again[name]))
    end
  end)

  it("moves a tensor that takes several pieces", function()
    local count, folder = 1200007, helpers.temporary_folder()
    local numbers = ffi.new("int64_t[?]", count)
    for i = 0, count - 1 do
      numbers[i] = i
    end
    local data = ffi.string(numbers, 8 * count)
    local x = lt.load(write(folder .. "/a.npy", npy("'<i8'", ("(%d,)"):format(count), data)))
    lt.save(folder .. "/b.npy", x)
    assert.is_true(read(folder .. "/b.npy"):sub(129) == data)
  end)

  it("leaves the old file, and nothing else, when a write fails", function()
    local folder = helpers.temporary_folder()
    local code = ("lt.save(%q, lt.empty { 700000 })"):format(write(folder .. "/x.npy", "old"))
    local result = helpers.shell("trap '' XFSZ; ulimit -f 2048; " .. helpers.command(code))
    assert.matches("cannot write .*x.npy: File too large", result.err)
    assert.same(
      { "old", "x.npy\n" },
      { read(folder .. "/x.npy"), helpers.shell("ls -A " .. folder).out }
    )
  end)

  it("refuses what the format cannot hold", function()
    local x, path = lt.empty { 1 }, helpers.temporary_folder() .. "/x"
    raises("ends in .safetensors or .npy", lt.save, path .. ".pt", x)
    raises("holds one tensor", lt.save, path .. ".npy", { x = x })
    path = path .. ".safetensors"
    raises("needs a name", lt.save, path, x)
    raises("is reserved", lt.save, path, { __metadata__ = x })
    raises("must be UTF-8", lt.save, path, { ["\255"] = x })
    raises("metadata.n: expected a string", lt.save, path, { x = x }, { metadata = { n = 1 } })
  end)
end)
