# variables.c, in Julia. It needs -g2.
@noinline function forget(items, limit)
    i = 0
    j = 1
    while j < limit
        if items[j] == 7
            j += 1
        end
        i += 1
    end
    i
end

precompile(forget, (Vector{Int}, Int))
println("ready")
flush(stdout)
println(forget([7, 7, length(ARGS), 7], length(ARGS) + 4))
