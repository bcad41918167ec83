# Prints its own backtrace, and then sleeps at the same line.
function pause(report)
    if report
        for frame in stacktrace()
            endswith(string(frame.file), "nested.jl") || continue
            println("frame $(frame.func) $(frame.line) $(frame.inlined)")
        end
    else
        println("ready")
        flush(stdout)
        ccall(:sleep, Cuint, (Cuint,), 3600)
    end
end

@noinline leaf(report) = (Base.invokelatest(pause, report); 1)
@inline inner(report) = leaf(report) + 1
@inline middle(report) = inner(report) + 1

@noinline function outer()
    total = 0
    for report in Base.inferencebarrier([true, false])::Vector{Bool}
        total += middle(report)
    end
    total
end

outer()
