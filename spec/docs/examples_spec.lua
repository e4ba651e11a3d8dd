-- Each example in the docs runs on the simulator, in a process of its own. One that starts with the
-- comment "From FILE" must instead be part of that file, which other specs run.

local helpers = require "spec.support.helpers"
local utils = require "pl.utils"

local function in_folder(folder, command)
  local result =
    helpers.shell(("root=$PWD; cd %s && LUNATILE_DEVICE=sim %s"):format(folder, command))
  assert(result.ok, result.out .. result.err)
  return result.out
end

local function run_example(folder, code)
  utils.writefile(folder .. "/example.lua", code)
  in_folder(folder, '"$root/scripts/lunatile" "$root/spec/docs/example.lua" example.lua')
end

local function without_indent(text)
  return (("\n" .. text):gsub("\n +", "\n"))
end

local has_gnuplot = helpers.shell("command -v gnuplot").ok

for page in helpers.shell("ls README.md docs/*.md").out:gmatch "[^\n]+" do
  describe(page, function()
    local text = utils.readfile(page)
    for start, language, code in text:gmatch "()\n```(%a+)\n(.-\n)```" do
      local line = select(2, text:sub(1, start):gsub("\n", "")) + 1
      local file, excerpt = code:match "^[-/][-/] From (%S+)\n(.*)"
      if file then
        it(("quotes %s at line %d"):format(file, line), function()
          assert(without_indent(utils.readfile(file)):find(without_indent(excerpt), 1, true))
        end)
      elseif language == "lua" then
        it("has a working example at line " .. line, function()
          if code:find "lt%.plot" and not has_gnuplot then
            pending "needs gnuplot"
          end
          run_example(helpers.temporary_folder(), code)
        end)
      end
    end

    it("links to files and headings that exist", function()
      for file, anchor in text:gsub("```.-```", ""):gmatch "%]%(([^:#)]*)#?([^:)]*)%)" do
        local path = file == "" and page or page:gsub("[^/]*$", "") .. file
        assert(require("pl.path").exists(path), "there is no " .. path)
        local found = anchor == ""
        for heading in (found and "" or "\n" .. utils.readfile(path)):gmatch "\n#+ ([^\n]*)" do
          found = found or heading:lower():gsub("[^%w_ -]", ""):gsub(" ", "-") == anchor
        end
        assert(found, ("%s has no heading #%s"):format(path, anchor))
      end
    end)
  end)
end

describe("an example", function()
  it("fails if it prints other than it claims", function()
    helpers.raises("prints '2'", run_example, helpers.temporary_folder(), "print(1 + 1) --> 3\n")
  end)
end)
