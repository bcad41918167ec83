# A Rack application for test_ruby.py, with a request that never gets its answer.
def await_stock(queue)
  queue.pop # await
end

run(lambda do |env|
  await_stock(Queue.new) if env["PATH_INFO"] == "/hang"
  [200, {}, ["ok"]]
end)
