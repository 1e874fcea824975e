-- Which class of `policy` a job gets, and whether the class accepts it. A job is {user, gpu, minutes}.

local NO_VAL, INFINITE = 4294967294, 4294967295

local function span(minutes)
    if minutes >= INFINITE then return "unlimited time" end
    local days = minutes > 2880 and math.floor(minutes / 1440) or 0
    local hours, parts = math.floor(minutes / 60) - days * 24, {}
    if days > 0 then parts[#parts + 1] = string.format("%.0f d", days) end
    if hours > 0 then parts[#parts + 1] = string.format("%.0f h", hours) end
    if minutes % 60 > 0 or #parts == 0 then parts[#parts + 1] = string.format("%g min", minutes % 60) end
    return table.concat(parts, " ")
end

local function time_range(class)
    if class.unlimited then return "any time" end
    return (class.min > 0 and "over " .. span(class.min) .. " and " or "") .. "up to " .. span(class.max)
end

local function takes_kind(class, gpu)
    return class.kind == "any" or class.kind == (gpu and "gpu" or "cpu")
end

-- A list is one string, since Lua 5.1 cannot load a file with more than 262,143 constants.
local function is_listed(class, user)
    if class.users == nil then return true end
    if user:find(" ", 1, true) then return false end
    local function holds(name) return name ~= "" and class.users:find(" " .. name .. " ", 1, true) ~= nil end
    return holds(user) or holds(user:match("^[^@]*"))
end

local function objection(class, job, minutes)
    if not is_listed(class, job.user or "") then return "not_authorized" end
    if class.unlimited then return nil end
    if not takes_kind(class, job.gpu) then return "wrong_kind" end
    if class.min < minutes and minutes <= class.max then return nil end
    return "time_out_of_range"
end

local function way_out(job)
    local accepting, usable = {}, {}
    for _, class in ipairs(policy.classes) do
        if not objection(class, job, job.minutes) then accepting[#accepting + 1] = class.name end
        if not objection(class, job, class.max) then
            usable[#usable + 1] = class.name .. " (" .. time_range(class) .. ")"
        end
    end
    if #accepting > 0 then return "It would be accepted in " .. table.concat(accepting, ", ") .. "." end
    if #usable > 0 then return "Such a job may use " .. table.concat(usable, ", ") .. "." end
    return "No class takes such a job from this user; ask a coordinator for access."
end

local function minutes_or_default(time_limit)
    if time_limit == nil or time_limit == NO_VAL then return policy.default_minutes end
    return time_limit
end

local function automatic_class(job)
    for _, position in ipairs(policy.automatic[job.gpu and "gpu" or "cpu"]) do
        local class = policy.classes[position]
        if job.minutes <= class.max then return class.name end
    end
    return nil
end

-- Slurm ignores the case of a QoS name.
local function class_named(name)
    for _, class in ipairs(policy.classes) do
        if class.name:lower() == name:lower() then return class end
    end
    return nil
end

-- Nothing if class `name` accepts the job; else a reason and a message.
local function refusal_by(job, name)
    local described = (job.gpu and "GPU" or "CPU") .. " job of " .. span(job.minutes)
    local function because(reason, cause) return reason, cause .. " " .. way_out(job) end

    if name == nil or name == "" then return because("no_qos", "No automatic class takes a " .. described .. ".") end
    if job.user == nil or job.user == "" then return "no_user", "The job has no user. Give one." end
    local class = class_named(name)
    if class == nil then
        -- The name is the user's own text, and goes into the controller's log.
        return because("unknown_qos", "There is no class " .. name:sub(1, 80):gsub("%c", "?") .. ".")
    end
    local reason = objection(class, job, job.minutes)
    if reason == nil then return nil end
    if reason == "not_authorized" then
        return because(reason, job.user .. " is not on the list of class " .. class.name .. ".")
    end
    local takes = reason == "wrong_kind" and "only " .. class.kind:upper() .. " jobs" or time_range(class)
    return because(reason, "Class " .. class.name .. " takes " .. takes .. ", and this is a " .. described .. ".")
end

-- As refusal_by, for a list such as "a,b". Slurm may run the job in any of them, so each must accept it.
local function refusal(job, names)
    if names == nil or not names:find("[^,]") then return refusal_by(job, names) end
    for name in names:gmatch("[^,]+") do
        local reason, message = refusal_by(job, name)
        if reason then return reason, message end
    end
    return nil
end
