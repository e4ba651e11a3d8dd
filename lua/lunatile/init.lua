-- lunatile: CUDA kernels compiled at run time, specialised on measured alignment.

for _, name in ipairs((require "lunatile.modules")) do
  require(name)
end

return (require "lunatile.public")
