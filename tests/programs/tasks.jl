# tasks.jl SCENARIO. A comment names each line that tests want.
using Sockets

const accounts, journal = ReentrantLock(), ReentrantLock()

function debit(mine, theirs)
    lock(accounts) do
        notify(mine)
        wait(theirs)
        lock(journal) # debit
    end
end

function credit(mine, theirs)
    @lock journal begin
        notify(mine)
        wait(theirs)
        lock(accounts) # credit
    end
end

function consume(jobs)
    for job in jobs # consume
        job()
    end
end

function serve(server)
    while true
        client = accept(server) # serve
        @async consume(Channel())
    end
end

function contend()
    while true
        @lock accounts sleep(0.01)
    end
end

@noinline function total(parts)
    1 + fetch(Threads.@spawn take!(parts)) # total
end

@noinline function flood(pipe)
    1 + write(pipe, zeros(UInt8, 1 << 20)) # flood
end

function ask(port)
    socket = connect(ip"127.0.0.1", port)
    println(socket, "how many?")
    println(readline(socket)) # ask
end

function main(scenario)
    jobs = Channel()
    workers = [Threads.@spawn consume(jobs) for _ in 1:20]
    port, server = listenany(ip"127.0.0.1", 0)
    @async serve(server)
    if scenario == "stuck"
        first, second = Base.Event(), Base.Event()
        Threads.@spawn debit(first, second)
        @async credit(second, first)
        pipe = Base.link_pipe!(Pipe(); reader_supports_async = true, writer_supports_async = true)
        @async flood(pipe)
        @async ask(port)
    elseif scenario == "busy"
        foreach(_ -> Threads.@spawn(contend()), 1:30)
    end
    sleep(0.1)
    println("ready")
    flush(stdout)
    scenario == "stuck" && total(Channel{Int}())
    foreach(wait, workers)
end

main(ARGS[1])
