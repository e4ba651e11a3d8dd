-- What an unfinished sweep has measured, and what that depended on.
--
-- A journal is a line of JSON for each entry, after a first line that holds the fingerprint.

local core = require "lunatile.core"
local ffi = require "ffi"
local json = require "dkjson"
local kernel = require "lunatile.kernel"
local location = require "lunatile.location"
local space = require "lunatile.lab.space"
local system = require "lunatile.system"

local journal = {}

---@class lt.JournalEntry
---@field index integer of the point
---@field row? table none for a point that was left out
---@field ingredients string[] digests of what this point was the first to use
---@field retry? boolean it failed in an earlier run

local function file_digest(path)
  return system.digest(path and system.read_file(path) or "")
end

---Gives a function that lists, by digest, the modules and kernels that it has not listed before.
---@param known string[] digests to leave out
---@return fun(): string[]
function journal.ingredients(known)
  local modules, listed, made = {}, {}, kernel.watch()
  for _, digest in ipairs(known) do
    listed[digest] = true
  end
  return function()
    local digests, fresh = made(), {}
    made = kernel.watch()
    for name in pairs(package.loaded) do
      if not modules[name] then
        digests[#digests + 1] = file_digest(package.searchpath(name, package.path))
        modules[name] = true
      end
    end
    for _, list in ipairs { digests, kernel.live_digests() } do
      for _, digest in ipairs(list) do
        if not listed[digest] then
          fresh[#fresh + 1], listed[digest] = digest, true
        end
      end
    end
    table.sort(fresh)
    return fresh
  end
end

---Of the scripts that are running, their arguments, the library, the device and these settings.
---@param setup function
---@param settings table
---@return string
function journal.fingerprint(setup, settings)
  local scripts, level = {}, 1
  local frame = debug.getinfo(setup, "S")
  while frame do
    scripts[frame.source:find "^@" and file_digest(frame.source:sub(2)) or frame.source] = true
    level = level + 1
    frame = debug.getinfo(level, "S")
  end
  local facts = core.C.lt_context_device(core.context())
  return system.digest(space.canonical {
    scripts,
    select(2, pcall(string.dump, setup, true)),
    rawget(_G, "arg") or {},
    file_digest(location.library),
    ffi.string(facts.uuid, 16) .. ffi.string(facts.arch),
    settings,
  })
end

---A last line that was cut short is left out.
---@param path string
---@return string? fingerprint, table<integer, lt.JournalEntry> entries
function journal.read(path)
  local fingerprint, rest = (system.read_file(path) or ""):match "^(%x+)\n(.*)$"
  local entries = {}
  for line in (rest or ""):gmatch "([^\n]*)\n" do
    local entry = json.decode(line)
    if type(entry) == "table" and entry.index and entry.ingredients then
      entries[entry.index] = entry
    end
  end
  return fingerprint, entries
end

---Replaces the journal, and gives a function that adds to it.
---@param path string
---@param fingerprint string
---@param entries table<integer, lt.JournalEntry>
---@return fun(entry: lt.JournalEntry)
function journal.start(path, fingerprint, entries)
  local lines = { fingerprint }
  for _, entry in pairs(entries) do
    lines[#lines + 1] = json.encode(entry) --[[@as string]]
  end
  system.replace_file("lt.sweep", path, table.concat(lines, "\n") .. "\n")
  return function(entry)
    local file = assert(io.open(path, "ab"))
    assert(file:write(json.encode(entry) .. "\n"))
    assert(file:close())
  end
end

return journal
