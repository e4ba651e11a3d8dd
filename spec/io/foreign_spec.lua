local ffi = require "ffi"
local helpers = require "spec.support.helpers"
local lt = require "lunatile"

local raises = helpers.raises

ffi.cdef [[
typedef struct spec_managed {
  void *data;
  int32_t device_type, device_id, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
  void *manager;
  void (*deleter)(struct spec_managed *);
} spec_managed;
]]

local function lent(x)
  return ffi.cast("spec_managed *", lt.to_dlpack(x))
end

local function collect()
  for _ = 1, 4 do
    collectgarbage()
  end
end

describe("lt.wrap", function()
  it("shares memory, with its strides", function()
    local x = lt.tensor({ 1, 2, 3, 4, 5, 6 }, "int32")
    local turned = lt.wrap(x.data, { 3, 2 }, "int32", { strides = { 1, 3 }, owner = x })
    assert.same({ { 1, 4 }, { 2, 5 }, { 3, 6 } }, turned:totable())
    turned:select(1, 2):fill(0)
    assert.same({ 1, 0, 3, 4, 0, 6 }, x:totable())
  end)

  it("is known to overlap the tensor that it wraps", function()
    local x = lt.tensor(helpers.list(3000, tonumber), "int32")
    local address = tonumber(ffi.cast("intptr_t", x.data))
    lt.wrap(address + 16, { 2996 }, "int32", { owner = x }):copy(x:narrow(1, 1, 2996))
    assert.same(helpers.list(2996, tonumber), x:narrow(1, 5, 2996):totable())
  end)

  it("keeps the owner for as long as a view lives", function()
    local weak, held = setmetatable({}, { __mode = "v" }), {}
    local function wrap()
      local owner = { lt.tensor { 7, 8 } }
      weak.owner = owner
      held.view = lt.wrap(owner[1].data, { 2 }, "float32", { owner = owner }):select(1, 2)
    end
    wrap()
    collect()
    assert.same({ true, 8 }, { weak.owner ~= nil, held.view:item() })
    held.view = nil
    collect()
    assert.is_nil(weak.owner)
  end)

  it("refuses what cannot be a tensor's memory", function()
    local x = lt.empty { 4 }
    raises("cannot be the address of a float32", lt.wrap, 0, { 1 }, "float32")
    raises("cannot be the address", lt.wrap, ffi.cast("char *", x.data) + 1, { 1 }, "float32")
    raises("pointer: expected an address, got a tensor", lt.wrap, x, { 1 }, "float32")
    raises("negative", lt.wrap, x.data, { 2 }, "float32", { strides = { -1 } })
    raises("expected 2 of them", lt.wrap, x.data, { 2, 2 }, "float32", { strides = { 1 } })
  end)
end)

describe("DLPack", function()
  it("describes a view, and holds its memory until the deleter is called", function()
    local x = lt.empty({ 2, 3 }, "bfloat16")
    local managed, address = lent(x:transpose(1, 2)), x.data
    lt.trim()
    local live = lt.counters().live_bytes
    x:free()
    local shape, strides = managed.shape, managed.strides
    assert.same({ 4, 16, 1, 2 }, { managed.code, managed.bits, managed.lanes, managed.ndim })
    assert.is_true(shape[0] == 3 and shape[1] == 2 and strides[0] == 1 and strides[1] == 3)
    assert.is_true(managed.data == address)
    assert.equal(live, lt.counters().live_bytes)
    managed.deleter(managed)
    assert.equal(live - 12, lt.counters().live_bytes)
  end)

  it("carries every dtype without a copy", function()
    for _, dtype in ipairs(helpers.DTYPES) do
      local x = lt.tensor({ 0, 1 }, dtype)
      local back = lt.from_dlpack(lt.to_dlpack(x))
      assert.same({ dtype, x:totable(), true }, { back.dtype, back:totable(), back.data == x.data })
    end
  end)

  it("has its deleter called once, and not when it is refused", function()
    local managed, calls = lent(lt.tensor { 1, 2, 3 }), 0
    local theirs = ffi.new("spec_managed", managed[0])
    theirs.deleter = function()
      calls = calls + 1
    end
    theirs.shape[0], theirs.byte_offset, theirs.strides, theirs.lanes = 2, 4, nil, 4
    raises("no dtype for DLPack's code 2 with 32 bits and 4 lanes", lt.from_dlpack, theirs)
    theirs.lanes, theirs.device_type = 1, 7
    raises("device type 7", lt.from_dlpack, theirs)
    theirs.device_type = managed.device_type
    local x = lt.from_dlpack(theirs)
    assert.same({ { 2, 3 }, 0 }, { x:totable(), calls })
    x:free()
    x:free()
    collect()
    assert.equal(1, calls)
    managed.deleter(managed)
  end)
end)
