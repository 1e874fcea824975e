-- Which partitions have GPUs. Slurm shows a script only the names of their nodes, so this reads slurm.conf.

-- mps and shard are parts of a GPU.
local GPU_RESOURCES = {gpu = true, mps = true, shard = true}

-- An item reads gpu:2 in slurm.conf. In a request it reads gres:gpu:2, gres/gpu:a100:2 or gres/gpu=2, by version.
local function names_gpus(resources)
    for item in resources:gmatch("[^,]+") do
        local resource = item:gsub("gres[:/]", ""):match("^[^:=]*")
        if GPU_RESOURCES[resource:lower()] and not item:find("[:=]0+$") then return true end
    end
    return false
end

-- Calls `visit` with each name of a list such as "cpu[01-04,9],r[1-2]n[1-8]".
local function for_each_host(hosts, visit)
    local function expand(name)
        local head, ranges, tail = name:match("^(.-)%[(.-)%](.*)$")
        if not head then return visit(name) end
        for first, last in ranges:gmatch("(%d+)%-?(%d*)") do
            for number = tonumber(first), tonumber(last) or tonumber(first) do
                expand(head .. string.format("%0" .. #first .. "d", number) .. tail)
            end
        end
    end
    local separated = hosts:gsub("%b[]", function(ranges) return (ranges:gsub(",", ";")) end)
    for name in separated:gmatch("[^,]+") do expand(name) end
end

-- slurmctld loads job_submit.lua from the folder of slurm.conf.
local function config_path()
    local level, path = 1, os.getenv("SLURM_CONF")
    while not path and debug.getinfo(level, "S") do
        local folder = debug.getinfo(level, "S").source:match("^@(.*/)job_submit%.lua$")
        level, path = level + 1, folder and folder .. "slurm.conf"
    end
    return path or "/etc/slurm/slurm.conf"
end

-- Returns whether each node of slurm.conf has GPUs, and whether a node that it does not declare may have some.
local function read_nodes()
    local main, has_gpus, by_default, others, cluster = config_path(), {}, false, false, ""
    local function read(path)
        local file = io.open(path)
        local text = file and file:read("*a")
        if file then file:close() end
        if not text then others = true end
        for line in (text or ""):gsub("#[^\n]*", ""):gsub("\\[ \t\r]*\n", ""):gmatch("[^\n]+") do
            local values = {}
            for key, value in line:gmatch('(%a+)%s*=%s*"?([^%s"]*)') do values[key:lower()] = value end
            local included = line:lower():find("^%s*include%s") and line:match("^%s*%a+%s+(%S+)")
            local gpus = values.gres and names_gpus(values.gres)
            if gpus == nil then gpus = by_default end
            cluster = values.clustername or cluster
            others = others or names_gpus(values.grestypes or "")
            if included then
                local folder = included:find("^/") and "" or main:match("^.*/") or ""
                read(folder .. included:gsub("%%c", cluster:lower()))
            elseif values.nodename and values.nodename:upper() == "DEFAULT" then
                by_default = gpus
            elseif values.nodename then
                for_each_host(values.nodename, function(name) has_gpus[name] = gpus end)
            end
        end
    end
    read(main)
    return has_gpus, others
end

local function any_has_gpus(partitions)
    if #partitions == 0 then return false end
    local has_gpus, others = read_nodes()
    local found = false
    for _, partition in ipairs(partitions) do
        for_each_host(partition.nodes or "", function(name)
            found = found or has_gpus[name] or (has_gpus[name] == nil and others)
        end)
    end
    return found
end
