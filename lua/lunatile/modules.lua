-- The modules that make up the API, in the order of its reference.

return {
  "lunatile.create",
  "lunatile.tensor",
  "lunatile.ops.map",
  "lunatile.files",
  "lunatile.foreign",
  "lunatile.device",
  "lunatile.kernel",
  "lunatile.tensor_map",
  "lunatile.ops.mode",
  "lunatile.ops.matmul",
  "lunatile.ops.delta",
  "lunatile.ops.sampling",
  "lunatile.comm",
  "lunatile.explain",
  "lunatile.lab.bench",
  "lunatile.lab.ceiling",
  "lunatile.lab.sweep",
  "lunatile.lab.plot",
  "lunatile.lab.autotune",
}
