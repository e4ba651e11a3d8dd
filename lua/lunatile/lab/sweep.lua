-- Sweeps.

local bench = require "lunatile.lab.bench"
local check = require "lunatile.check"
local core = require "lunatile.core"
local display = require "lunatile.lab.display"
local journal = require "lunatile.lab.journal"
local measure = require "lunatile.lab.point"
local read_results = require "lunatile.lab.reader"
local results = require "lunatile.lab.results"
local space = require "lunatile.lab.space"
local system = require "lunatile.system"
local worker = require "lunatile.lab.worker"

---@class lunatile
local lt = require "lunatile.public"

---@class lt.Sweep
---@field axes table<string, (string|number|boolean)[]> each name's values
---@field setup fun(point: table): (function|lt.Timing)?, lt.Work? what to time; nil skips the point
---@field out? string a .csv or .json file, which gets each row as it finishes
---@field name? string the table's heading
---@field bench? lt.BenchOptions
---@field quiet? boolean prints no table and no progress

---What a point does, and what to record beside it.
---@class lt.Work
---@field bytes? number read and written
---@field flops? number
---@field unit? "float32"|"float64"|"tensor" whose ceiling `flops` is held to; float32 by default
---@field peers? table<string, function> timed in turns with the point, as the columns NAME_us
---@field columns? table|fun(timing: lt.Timing, peers: table): table more values for the row

local OPTIONS =
  { axes = true, setup = true, out = "string", name = "string", bench = true, quiet = "boolean" }
local BAR_WIDTH = 30

local function merged(...)
  local all = {}
  for _, part in ipairs { ... } do
    for name, value in pairs(part) do
      all[name] = value
    end
  end
  return all
end

local function circumstances()
  local device = lt.device()
  return {
    simulated = device.kind == "sim",
    device = device.name,
    driver = device.kind ~= "sim" and system.probe "driver" or nil,
    nvrtc = system.probe "nvrtc",
    lunatile = lt.version,
  }
end

local function progress_bar(total, shown)
  local start, measured = lt.clock_us(), -1
  return function(index)
    measured = measured + 1
    local filled = math.floor(BAR_WIDTH * (index - 1) / total)
    local bar = ("[%s%s] %d of %d"):format(
      ("#"):rep(filled),
      ("."):rep(BAR_WIDTH - filled),
      index,
      total
    )
    local left = (lt.clock_us() - start) / 1e6 / measured * (total - index + 1)
    bar = bar .. (measured > 0 and (", %.0f s left"):format(left) or "")
    if shown then
      io.stderr:write("\r\27[K", index <= total and bar or "")
    end
  end
end

-- Returns nothing for a point that setup leaves out.
local function row_of(sweep, point)
  local row = merged(point)
  local ok, wanted = core.pass_interrupt(pcall(function()
    local subject, work = sweep.setup(merged(point))
    if subject ~= nil then
      measure(row, sweep.bench, subject, work)
    end
    return subject ~= nil
  end))
  if ok then
    return wanted and row or nil
  end
  return merged(point, { error = tostring(type(wanted) == "table" and wanted.message or wanted) })
end

local function has_failed(entry)
  return entry.row ~= nil and entry.row.error ~= nil
end

-- What failed is only set up, as it may have faulted.
local function run_once(sweep, point, entry)
  local subject, work = sweep.setup(merged(point))
  if type(subject) == "function" and not has_failed(entry) then
    subject()
    for _, peer in pairs(work and work.peers or {}) do
      peer()
    end
  end
end

-- The kernels and modules that setup brings in are known only by running it where each came up.
local function is_unchanged(sweep, points, entries, known)
  local ingredients, missing = journal.ingredients(known), {}
  for index, entry in pairs(entries) do
    for _, digest in ipairs(entry.ingredients) do
      missing[digest] = true
    end
    if entry.ingredients[1] then
      core.pass_interrupt(pcall(run_once, sweep, points[index], entry))
    end
  end
  for _, digest in ipairs(ingredients()) do
    missing[digest] = nil
  end
  return next(missing) == nil
end

local function resumable_entries(sweep, points, fingerprint, known)
  local recorded, entries = journal.read(sweep.out .. ".partial")
  if recorded == fingerprint and is_unchanged(sweep, points, entries, known) then
    local count = 0
    for _, entry in pairs(entries) do
      entry.retry = has_failed(entry) or nil
      count = count + (entry.retry and 0 or 1)
    end
    system.say("%s: resuming after %d of %d points", sweep.out, count, #points)
    return entries
  elseif recorded then
    system.say("%s: starting over, as the script, a kernel or the device has changed", sweep.out)
  end
  return {}
end

-- Gives what is already measured, and a function that records a point's row.
local function open_journals(sweep, points, worker_journal)
  local known = journal.ingredients {}()
  local fingerprint = journal.fingerprint(sweep.setup, { sweep.axes, sweep.bench, known })
  local restarted, entries = journal.read(worker_journal or "")
  if sweep.out and not restarted then
    entries = resumable_entries(sweep, points, fingerprint, known)
  end
  local appenders, ingredients = {}, journal.ingredients(known)
  appenders[1] = sweep.out and journal.start(sweep.out .. ".partial", fingerprint, entries)
  appenders[2] = worker_journal and journal.start(worker_journal, fingerprint, entries)
  return entries,
    function(index, row)
      local entry = { index = index, row = row, ingredients = ingredients() }
      -- A later point may share what a failed try brought in, and not list it.
      for _, digest in ipairs(entries[index] and entries[index].ingredients or {}) do
        table.insert(entry.ingredients, digest)
      end
      for _, append in pairs(appenders) do
        append(entry)
      end
      return entry
    end
end

local function checked(sweep)
  sweep =
    merged(check.options("lt.sweep", check.type("lt.sweep", "sweep", sweep, "table"), OPTIONS))
  check.type("lt.sweep", "setup", sweep.setup, "function")
  sweep.bench = check.options("lt.sweep", sweep.bench, bench.OPTIONS)
  local points, axes = space.points("lt.sweep", "axes", sweep.axes)
  for _, name in ipairs(axes) do
    if results.RESERVED[name] then
      core.raise("lt.sweep", "axes: %s is the name of a column of results", name)
    end
  end
  if #axes == 0 then
    core.raise("lt.sweep", "axes: expected at least one")
  end
  return sweep, points, axes
end

local function give_up_gpu(row, axes, is_worker)
  if is_worker then
    worker.restart()
  end
  local message = "at %s: %s\nUnder `lunatile bench FILE.lua`, a sweep goes on in a new process."
  core.raise("lt.sweep", message, display.point(row, axes), row.error)
end

---Times every combination of the axes' values, prints a table, and gives a row for each. A point
---that fails has `error` in its row. A sweep with `out` that was cut short resumes.
---@param sweep lt.Sweep
---@return table[] rows
function lt.sweep(sweep)
  local points, axes
  sweep, points, axes = checked(sweep)
  local rows, where, worker_journal = results.new(axes), circumstances(), worker.next_journal()
  local write = sweep.out and results.writer(sweep.out, rows)
  local printed = worker_journal and system.read_file(worker_journal .. ".printed")
  local entries, record = open_journals(sweep, points, worker_journal)
  local advance = progress_bar(#points, not sweep.quiet and system.is_terminal(system.STDERR))
  for index, point in ipairs(points) do
    local entry = entries[index]
    if entry and not entry.retry then
      -- The journal's JSON rounds numbers, and has no infinity.
      rows[#rows + 1] = entry.row and merged(entry.row, point)
    else
      advance(index)
      local row = row_of(sweep, point)
      entry = record(index, row and merged(row, where))
      rows[#rows + 1] = entry.row
      if write then
        write()
      end
      if has_failed(entry) and core.is_lost() then
        give_up_gpu(entry.row, axes, worker_journal ~= nil)
      end
    end
  end
  advance(#points + 1)
  if write then
    write()
    os.remove(sweep.out .. ".partial")
  end
  if not sweep.quiet and not printed then
    local heading = (sweep.name and sweep.name .. ": " or "") .. display.origin(where)
    print(heading .. "\n\n" .. display.table(rows) .. "\n")
    io.flush()
  end
  if worker_journal then
    system.replace_file("lt.sweep", worker_journal .. ".printed", "")
  end
  return rows
end

---The rows of a sweep's .csv or .json file, also after a spreadsheet has saved it again.
---@param path string
---@return table[] rows
function lt.read_results(path)
  return read_results("lt.read_results", check.type("lt.read_results", "path", path, "string"))
end
