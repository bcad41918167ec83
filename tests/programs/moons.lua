-- Lua programs with known stacks: moons.lua SCENARIO. A comment names each line that tests want.
local scenarios = {}

-- Prints each of its callers as the interpreter itself sees it, and then sleeps in a read.
local function rest()
    local lines, level = {}, 2
    while debug.getinfo(level) do
        local info = debug.getinfo(level, "nSl")
        if info.what == "Lua" or info.what == "main" then
            lines[#lines + 1] = (info.name or "?") .. " " .. info.currentline
        end
        level = level + 1
    end
    print(table.concat(lines, "\n") .. "\nready") io.stdout:flush() io.read() -- rest
    return 1
end

local Shelf = { items = {} }
function Shelf:fetch()
    local found = rest()
    return found
end

function Shelf.items.look_up(item)
    if item then
        Shelf:fetch()
    end
end

function restock()
    table.sort({ 1, 2 }, function() Shelf.items.look_up(1) end)
end

function scenarios.sleeper()
    local function descend(depth)
        if depth == 0 then restock() else descend(depth - 1) end
    end
    descend(3)
end

function scenarios.coroutines()
    local outer = coroutine.create(function()
        coroutine.wrap(function() Shelf:fetch() end)() -- wrap
    end)
    coroutine.resume(outer) -- resume
end

local function burn(count)
    local total = 0
    for i = 1, count do total = total + i end
    return total
end

local function sixty() burn(60000) end
local function thirty() burn(30000) end
local function ten() burn(10000) end

function scenarios.split()
    print("ready") io.stdout:flush()
    while true do sixty() thirty() ten() end
end

local function climb(parents, node)
    while node ~= 0 do node = parents[node] end -- climb
end

function scenarios.spin()
    print("ready") io.stdout:flush()
    climb({ 1, 1, 2 }, 3)
end

scenarios[arg[1]]()
