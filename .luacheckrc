std = "luajit"
max_line_length = 100
exclude_files = { "build", ".deps" }

files["spec"] = { std = "+busted" }
files["examples/**/*_spec.lua"] = { std = "+busted" }
