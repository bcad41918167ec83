# Ruby programs for test_ruby.py. The first argument names one.
require "json"
require "monitor"
$stdout.sync = true

def start(name, &work)
  Thread.new(&work).tap { |thread| thread.name = name }
end

def settle(*threads)
  sleep 0.01 until threads.all?(&:stop?)
end

module Depot
  class Shelf
    def self.stock(queue)
      [1].each { [2].map { queue.pop } }
    end

    def recover
      raise "no stock"
    rescue RuntimeError
      sleep
    end

    define_method(:descend) { |depth| depth.zero? ? sleep : descend(depth - 1) }
  end
end

# Its sleep lies past the first blocks of the table of lines.
eval "def größe(x)\n#{"x += x.abs\n" * 300}sleep\nend", binding, "generated.rb"

def sleepers
  reader, $writer = IO.pipe
  held = Mutex.new.tap(&:lock)
  threads = [
    start("queue") { Depot::Shelf.stock(Queue.new) },
    start("rescuer") { Depot::Shelf.new.recover },
    start("deep") { Depot::Shelf.new.descend(200) },
    start("größe-线程") { größe(0) },
    start("reader") { reader.read },
    start("locker") { held.synchronize {} },
    start("fiber") { Fiber.new { eval("sleep") }.resume },
  ]
  settle(*threads)
  puts threads.to_h { |thread|
    [thread.name, thread.backtrace_locations.map { |at| [at.label, at.path, at.lineno] }]
  }.to_json
  puts "ready"
  sleep
end

def forked
  Process.wait(fork { puts "ready #{Process.pid}"; sleep })
end

def cross(first, second, gate)
  first.synchronize do
    gate.pop
    second.synchronize {} # cross
  end
end

def deadlock
  mutex, monitor, gate = Mutex.new, Monitor.new, Queue.new
  settle(start("left") { cross(mutex, monitor, gate) }, start("right") { cross(monitor, mutex, gate) })
  gate.close
  puts "ready"
  sleep 999
end

def joined
  start("timer") { sleep 999 }
  mutex = Mutex.new
  puts "ready"
  mutex.synchronize { start("helper") { mutex.lock }.join }
end

# The least that Ruby accepts. No wait ever ends.
class Scheduler
  def block(blocker, timeout = nil) = Fiber.yield
  def unblock(blocker, fiber) = nil
  def io_wait(io, events, timeout) = Fiber.yield
  def kernel_sleep(duration = nil) = Fiber.yield
  def fiber_interrupt(fiber, exception) = nil
  def fiber(&work) = Fiber.new(&work).tap(&:resume)
end

def fibers
  Fiber.set_scheduler(Scheduler.new)
  reader, $writer = IO.pipe
  mutex, monitor, gate = Mutex.new, Monitor.new, Queue.new
  crossed = [[mutex, monitor], [monitor, mutex]].map { |locks| Fiber.schedule { cross(*locks, gate) } }
  gate.close
  crossed.each(&:resume)
  $fibers = crossed + [Fiber.schedule { reader.read }, Fiber.schedule { sleep 1 }]
  $fibers += Array.new(3) { Fiber.schedule { Queue.new.pop } } << Fiber.new { Fiber.yield }.tap(&:resume)
  trap("TERM") { exit! } # Ruby 4.0 aborts if it exits while a fiber waits for a mutex.
  puts $fibers.map { |fiber| fiber.backtrace_locations.map(&:label) }.to_json
  puts "ready"
  sleep
end

def burn(count)
  count -= 1 while count > 0
end

def sixty = burn(60_000)
def thirty = burn(30_000)
def ten = burn(10_000)

def split
  puts "ready"
  loop { sixty; thirty; ten }
end

def brief
  names = Array.new(300) { "brief#{_1}" }
  names.each { eval "def #{_1} = burn(300)" }
  eval "def each_brief = (#{names.join(';')})"
  puts "ready"
  loop { each_brief }
end

def rivals
  2.times { start("rival") { loop { sixty } } }
  puts "ready"
  sleep
end

def spin(done = false)
  puts "ready"
  nil until done # spin
end

def poll(jobs = [])
  puts "ready"
  loop { break unless jobs.empty? && jobs.first(2).join.empty? } # poll
end

def climb
  puts "ready"
  n = 1
  loop { break if (n += 2).zero? } # climb
end

def step_to_zero(n)
  left = n
  left -= 2 until left == 0
end

def compiled
  1000.times { step_to_zero(100) }
  puts "ready"
  step_to_zero(101)
end

def backtrack
  puts "ready"
  /^(a*)*\1b$/.match?("a" * 60 + "!b") # backtrack
end

send(ARGV[0])
