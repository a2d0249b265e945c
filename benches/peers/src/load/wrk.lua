-- Sends the NUL-separated batches of a file in turn, and prints wrk's counts on a last line.
local batches, last = {}, 0

function init(args)
  for batch in assert(io.open(args[1], "rb")):read("*a"):gmatch("%Z+") do
    batches[#batches + 1] = batch
  end
end

function request()
  last = last % #batches + 1
  return batches[last]
end

function done(summary)
  local errors = summary.errors
  local faults = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(("%d %d %d %d"):format(summary.requests, summary.bytes, summary.duration, faults))
end
