local lt = require "lunatile"

local sampling = {}

function sampling.ids(tokens)
  return tokens:reshape({ -1 }):totable()
end

-- The draws must lie in the kept set, and pass a chi-square test at about five standard deviations.
-- Rare tokens are pooled, in order of probability.
function sampling.assert_fits(draws, probabilities)
  local p, counts, order = probabilities:reshape({ -1 }):totable(), {}, {}
  for _, id in ipairs(draws) do
    assert((p[id + 1] or 0) > 0, ("token %d is not in the kept set"):format(id))
    counts[id + 1] = (counts[id + 1] or 0) + 1
  end
  for i = 1, #p do
    order[#order + 1] = p[i] > 0 and i or nil
  end
  table.sort(order, function(a, b)
    return p[a] > p[b] or (p[a] == p[b] and a < b)
  end)
  local statistic, cells, expected, found = 0, 0, 0, 0
  for place, i in ipairs(order) do
    expected, found = expected + p[i] * #draws, found + (counts[i] or 0)
    if expected >= math.max(8, #draws / 40) or place == #order then
      statistic, cells = statistic + (found - expected) ^ 2 / math.max(expected, 4), cells + 1
      expected, found = 0, 0
    end
  end
  local limit = cells + 5 * math.sqrt(2 * cells) + 5
  assert(statistic < limit, ("chi-square is %.1f over %d cells"):format(statistic, cells))
end

-- The simulator takes milliseconds for each row, and so does compute-sanitizer.
function sampling.draw_count(on_simulator)
  local is_slow = lt.device().kind == "sim" or os.getenv "LUNATILE_SANITIZING"
  return is_slow and on_simulator or 20000
end

-- Many draws from one row, against its distribution.
function sampling.assert_draws(row, options, on_simulator, sample)
  local count, many = sampling.draw_count(on_simulator), { seed = 7, position = 0 }
  for name, value in pairs(options) do
    many[name] = lt.is_tensor(value) and value:expand { count, value.shape[2] } or value
  end
  local draws = sampling.ids(((sample or lt.sample)(row:expand { count, row.shape[2] }, many)))
  sampling.assert_fits(draws, lt.reference.distribution(row, options))
  return draws
end

return sampling
