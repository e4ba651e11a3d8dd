-- The prompt in a real terminal: tmux, with a server and a home folder of its own.

local helpers = require "spec.support.helpers"
local quote = require("lunatile.system").quote

local it_with_tmux = helpers.it_with "tmux"
local TRIES = 1200
local folder

local function tmux(...)
  return helpers.shell(quote("tmux", "-S", folder .. "/socket", "-f", "/dev/null", ...)).out
end

-- The screen must come to end with this pattern, less its last blanks.
local function expect(pattern)
  local screen
  for _ = 1, TRIES do
    screen = tmux("capture-pane", "-p", "-J", "-S", "-"):gsub(" +\n", "\n"):gsub("%s+$", "")
    if screen:find(pattern .. "$") then
      return screen
    end
    helpers.shell "sleep 0.025"
  end
  error(("the screen does not end in %q:\n%s"):format(pattern, screen), 2)
end

local function press(...)
  tmux("send-keys", ...)
end

local function enter(line, answer)
  press("-l", line)
  press "Enter"
  return answer and expect("\n" .. answer .. "\nlt>")
end

local function start()
  folder = helpers.shell("mktemp -d").out:gsub("\n", "")
  local twice = ("export HOME=$PWD; for run in 1 2; do %s; echo left $?; done; cat"):format(
    helpers.LUNATILE
  )
  tmux(
    "new-session",
    "-d",
    "-x",
    "120",
    "-y",
    "50",
    "-c",
    folder,
    "sh",
    "-c",
    "trap : INT; " .. twice
  )
  expect "lt>"
end

describe("the prompt", function()
  after_each(function()
    if folder then
      tmux "kill-server"
      helpers.shell("rm -r " .. quote(folder))
      folder = nil
    end
  end)

  it_with_tmux("edits, completes and remembers lines", function()
    start()
    press("-l", "2 * 4")
    press("Left", "1", "C-a", "1", "Enter")
    expect "\n168\nlt>"
    press("lt.is_t", "Tab", "(1)", "Enter")
    expect "lt.is_tensor%(1%)\nfalse\nlt>"
    press "C-d"
    expect "left 0\n.*lt>"
    press("Up", "Up", "Enter")
    expect "left 0\n.*\n168\nlt>"
  end)

  it_with_tmux("takes open statements and pastes, and prints tensors and tables", function()
    start()
    enter "local function twice(n)"
    expect "\n%.%.%."
    enter "return 2 * n end"
    enter("twice(4), { 1, a = { b = 'c' } }", '8%s+{1, a = {b = "c"}}')
    tmux("set-buffer", "local x = lt.tensor {\n\t1, 2,\n}\nx")
    tmux("paste-buffer", "-p")
    enter("", "float32 %[2%], alignment 16\n{1, 2}")
    enter("help(lt.mode)", "lt.mode%(.*")
  end)

  it_with_tmux("comes back from errors and from Ctrl-C, again and again", function()
    start()
    for round = 1, 2 do
      enter("1 +* 2", "input:1: [^\n]*")
      enter("error 'no'", "input:1: no")
      enter("error(setmetatable({}, { __tostring = error }))", "an error whose [^\n]+")
      enter "if unfinished then"
      expect "\n%.%.%."
      press "C-c"
      expect "interrupted\nlt>"
      enter "print('in') while true do end"
      expect "\nin"
      press "C-c"
      expect "interrupted\nlt>"
      enter("40 + " .. round, "4" .. round)
    end
  end)

  it_with_tmux("shows a sweep's progress, and resumes it after Ctrl-C", function()
    start()
    enter "slow = function() while not go do end end"
    enter "function time(p) if p.n == 2 then slow() end return { median_us = go or 1 } end"
    local sweep = "lt.sweep { axes = { n = { 1, 2 } }, out = 'r.csv', setup = time }"
    enter(sweep)
    expect "%[#+%.+%] 2 of 2, %d+ s left"
    press "C-c"
    expect "interrupted\nlt>"
    enter "go = 5"
    local screen = enter(sweep, "2 rows over n")
    assert.matches("resuming after 1 of 2.*|   1 |       1 |\n|   2 |       5 |", screen)
  end)

  it_with_tmux("offers a restart when the GPU is lost", function()
    start()
    enter "kept = 1 require('lunatile.core').is_lost = function() return true end error 'fault'"
    expect "faulted on the GPU.*Restart now%? %[Y/n%]"
    enter "n"
    enter("kept", "1")
    enter "error 'again'"
    expect "again\n.*%[Y/n%]"
    enter("", "lunatile [^\n]*")
    assert.is_not.matches("left %d", enter("kept", "nil"))
  end)
end)
