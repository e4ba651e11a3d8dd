local helpers = require "spec.support.helpers"

describe("the prompt", function()
  it("follows edits to a kernel's file and header, which may have a BOM and CRLF", function()
    local folder = helpers.fill(helpers.temporary_folder(), {
      ["k.cu"] = '\239\187\191#include "k.h"\r\n__global__ void k(int* x) {\r\n*x = N; }\r\n',
      ["k.h"] = "\239\187\191#define N \\\r\n1\r\n",
      ["new.h"] = "#define N 2",
      ["new.cu"] = "__global__ void k(int* x) { *x = 3; }",
      typed = [[
        k, x = lt.kernel_file("k.cu", "k"), lt.empty({ 1 }, "int32")
        function run() k({ grid = 1, block = 1 }, x) return x:item() end
        run()
        _ = os.rename("new.h", "k.h")
        run()
        _ = os.rename("new.cu", "k.cu")
        run()
        _ = os.remove "k.cu"
        run()
        run()
      ]],
    })
    local result = helpers.lunatile_in(folder, "<typed")
    assert.equal("1\n2\n3\n3\n3\n", result.out)
    assert.equal(1, select(2, result.err:gsub("the kernel stays as it was", "")))
  end)
end)
