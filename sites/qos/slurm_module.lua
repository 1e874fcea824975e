-- The functions that a site's own job_submit.lua calls.

local module = {enforcing = policy.enforce and #policy.classes > 0, default_minutes = policy.default_minutes}
local parameters = nil

local function current_job()
    local given = assert(parameters, "call setup_parameters first")
    assert(type(given.user_netid or "") == "string", "user_netid is not a user name")
    local request = given.job_desc and submitted_job(given.job_desc, given.part_list) or {}
    local minutes = given.time_limit
    if minutes == nil or minutes == NO_VAL then minutes = minutes_or_default(request.minutes) end
    return {
        user = given.user_netid or request.user,
        -- 0 is true in Lua, and a script may well pass a count of GPUs.
        gpu = (given.gpu_job ~= 0 and given.gpu_job) or request.gpu,
        minutes = assert(tonumber(minutes), "time_limit is not a number of minutes"),
    }
end

function module.setup_parameters(given)
    parameters = given
end

-- The name of the job's automatic class, or nil.
function module.assign_qos()
    local ran, name = pcall(function() return automatic_class(current_job()) end)
    return ran and name or nil
end

-- The minutes by which the job is judged, which the script must make its limit; or nil.
function module.time_limit()
    local ran, job = pcall(current_job)
    return ran and job.minutes or nil
end

-- true; or false, a message and a reason. It never raises, since Slurm accepts a job whose script does.
function module.qos_is_valid(name)
    if #policy.classes == 0 then return true end
    local ran, reason, message = pcall(function() return refusal(current_job(), name) end)
    if not ran then reason, message = "error", "The QoS check failed: " .. tostring(reason) end
    if reason == nil then return true end
    if policy.enforce then return false, message, reason end
    if slurm then slurm.log_info("%s", "PoolPolicy would refuse a job (" .. reason .. "): " .. message) end
    return true
end

return module
