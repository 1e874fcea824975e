-- What a request to Slurm amounts to: its time limit, and whether it gets GPUs.

local NO_VAL16, EXCLUSIVE = 65534, 0
local GPU_FIELDS = {"tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task"}

local function asks_for_gpus(fields)
    for _, field in ipairs(GPU_FIELDS) do
        if names_gpus(fields[field] or "") then return true end
    end
    return (fields.ntasks_per_tres or NO_VAL16) ~= NO_VAL16
end

-- Specialized cores imply --exclusive.
local function asks_for_whole_nodes(job_desc)
    return job_desc.shared == EXCLUSIVE or (job_desc.core_spec or NO_VAL16) ~= NO_VAL16
end

-- The partitions that the request names, else that of its reservation, else the default one.
local function partitions_of(job_desc, part_list)
    local reservation = job_desc.reservation and slurm.reservations and slurm.reservations[job_desc.reservation]
    local names, partitions = job_desc.partition or (reservation and reservation.partition) or "", {}
    for name in names:gmatch("[^,]+") do partitions[#partitions + 1] = part_list[name] end
    if names ~= "" then return partitions end
    for _, partition in pairs(part_list) do
        if partition.flag_default == 1 then return {partition} end
    end
    return {}
end

-- A job that has whole nodes gets all their GPUs. OverSubscribe=EXCLUSIVE gives whole nodes to every job.
local function gets_gpus_with_nodes(partitions, exclusive)
    local whole = {}
    for _, partition in ipairs(partitions) do
        if exclusive or partition.max_share == EXCLUSIVE then whole[#whole + 1] = partition end
    end
    return any_has_gpus(whole)
end

local function minutes_of(time_limit)
    return time_limit == 0 and INFINITE or minutes_or_default(time_limit)
end

local function default_limit(partitions)
    -- Of several partitions, Slurm takes the DefaultTime of the first.
    local minutes = partitions[1] and partitions[1].default_time or NO_VAL
    if minutes < NO_VAL then return minutes end
    minutes = policy.default_minutes
    for _, partition in ipairs(partitions) do minutes = math.min(minutes, partition.max_time or INFINITE) end
    return minutes
end

local function submitted_job(job_desc, part_list)
    local partitions, exclusive = partitions_of(job_desc, part_list or {}), asks_for_whole_nodes(job_desc)
    local minutes = minutes_of(job_desc.time_limit)
    if (job_desc.time_limit or NO_VAL) == NO_VAL then
        minutes = default_limit(partitions)
        -- Slurm refuses a limit below --time-min.
        if minutes > 0 and (job_desc.time_min or NO_VAL) < NO_VAL then
            minutes = math.max(minutes, job_desc.time_min)
        end
    end
    return {
        user = job_desc.user_name,
        gpu = asks_for_gpus(job_desc) or gets_gpus_with_nodes(partitions, exclusive),
        minutes = minutes,
        exclusive = exclusive,
    }
end
