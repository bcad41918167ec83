# Two threads in a deadlock. Run as a program it joins them, and Ruby reports that.
CHECKING = Mutex.new
SAVINGS = Mutex.new

def transfer(from, to)
  from.synchronize do
    sleep 0.3
    to.synchronize {}
  end
end

threads = [Thread.new { transfer(CHECKING, SAVINGS) }, Thread.new { transfer(SAVINGS, CHECKING) }]
threads.zip(%w[deposit withdraw]) { |thread, name| thread.name = name }
Thread.new { Queue.new.pop }
puts "ready"
$stdout.flush
threads.first.join if $PROGRAM_NAME == __FILE__
