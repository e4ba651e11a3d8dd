local cases = require "spec.stress.cases"

describe("random", function()
  cases.each("agrees with its reference", function(case)
    case.check(case.call())
  end)
end)
