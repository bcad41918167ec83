# climb.jl SCENARIO. A comment names each line that tests want.
using Dates

struct Node
    parent::Int
end

# The root is its own parent, so this keeps accepting a step to the same node.
@noinline function climb(nodes, at)
    seen = Set{Int}()
    while true # first
        push!(seen, at)
        up = nodes[at].parent
        up == 0 && return at
        at = up
    end # last
end

@noinline job(n) = sum(sqrt, 1:n)

function jobs()
    while true
        println(job(2_000_000))
        flush(stdout)
    end
end

@noinline function burn(n, x)
    for _ in 1:n
        x = x * 6364136223846793005 + 1 ⊻ x >> 7
    end
    x
end

@noinline sixty(x) = burn(600_000, x) + 1
@noinline thirty(x) = burn(300_000, x) + 1
@noinline ten(x) = burn(100_000, x) + 1

function shares(x)
    while x != 0
        x = ten(thirty(sixty(x)))
    end
    println(x)
end

function settle(levels)
    Threads.@threads for i in eachindex(levels)
        while levels[i] != 0; levels[i] = abs(levels[i]); GC.safepoint(); end # settle
    end
end

function compile()
    for i in 1:typemax(Int)
        made = @eval xs -> sort!(map(x -> (x + $i, Val($i)), xs); by = first)
        Base.invokelatest(made, [3, 1, 2])
    end
end

function dates()
    while true
        Base.invokelatest(DateFormat, "yyyy-mm-dd HH:MM")
    end
end

function main(scenario)
    println("ready")
    flush(stdout)
    scenario == "climb" && println(climb([Node(1), Node(1), Node(2)], 3))
    scenario == "task" && wait(Threads.@spawn climb([Node(1), Node(1), Node(2)], 3))
    scenario == "threads" && settle([0, 1])
    scenario == "jobs" && jobs()
    scenario == "shares" && shares(1)
    scenario == "compile" && compile()
    scenario == "dates" && dates()
    sleep(3600)
end

main(ARGS[1])
