-- The two functions that slurmctld calls.

-- On an update, Slurm hides --exclusive, --ntasks-per-gpu and, without an accounting database, the QoS.
-- So they are noted at submission in AdminComment, which neither users nor an update's script can write.
local NOTE = "poolpolicy_qos=([^%s,]+),(%a+)"
local EXCLUSIVE_NOTE = "poolpolicy_exclusive"

-- A list such as "a,b", with each name spelled as its class is.
local function spelled(names, separator)
    local classes = {}
    for name in names:gmatch("[^,]+") do classes[#classes + 1] = class_named(name).name end
    return table.concat(classes, separator)
end

local function with_note(comment, job, names)
    local others = (comment or ""):gsub(" ?" .. NOTE, ""):gsub(" ?" .. EXCLUSIVE_NOTE, "")
    local note = "poolpolicy_qos=" .. spelled(names, "+") .. (job.gpu and ",gpu" or ",cpu")
    if job.exclusive and not job.gpu then note = note .. " " .. EXCLUSIVE_NOTE end
    return others == "" and note or others .. " " .. note
end

-- Of a job with several classes, Slurm shows only one.
local function queued_classes(stored, noted)
    if noted == nil then return stored end
    local is_noted = stored == nil or ("+" .. noted .. "+"):lower():find("+" .. stored:lower() .. "+", 1, true)
    return is_noted and noted:gsub("%+", ",") or stored
end

local function class_for(job, name)
    if name == nil or name == "" then return automatic_class(job) end
    return name
end

-- A queued job's record has no user name. Slurm 22.05 puts the owner in the request; others may not.
local function owner_of(job_desc, job_rec)
    if job_desc.user_id == job_rec.user_id then return job_desc.user_name end
    if job_rec.user_name then return job_rec.user_name end
    local lookup = assert(io.popen(string.format("/usr/bin/id -nu %.0f 2>/dev/null", job_rec.user_id)))
    local name = lookup:read("*l")
    lookup:close()
    return name
end

local function report_class(job, name)
    slurm.log_info("%s", "PoolPolicy would put a job of " .. job.user .. " in class " .. spelled(name, ",") .. ".")
end

local function check_submission(job_desc, part_list)
    local job = submitted_job(job_desc, part_list)
    if job.minutes == 0 then return "time_out_of_range", "This partition has no default time. Give one with --time." end
    local name = class_for(job, job_desc.qos)
    local reason, message = refusal(job, name)
    if reason then return reason, message end
    if not policy.enforce then return report_class(job, name) end
    job_desc.qos = name:lower()
    job_desc.time_limit = job.minutes
    job_desc.admin_comment = with_note(job_desc.admin_comment, job, name)
end

local function check_change(job_desc, job_rec, part_list, modify_uid)
    if (job_desc.end_time or 0) ~= 0 then return "end_time", "EndTime would bypass the class. Set TimeLimit." end
    local new_time, new_gpus = job_desc.time_limit ~= NO_VAL, asks_for_gpus(job_desc)
    if job_desc.partition and not new_gpus then
        local exclusive = (job_rec.admin_comment or ""):find(EXCLUSIVE_NOTE, 1, true) ~= nil
        new_gpus = gets_gpus_with_nodes(partitions_of(job_desc, part_list), exclusive)
    end
    if not (new_time or new_gpus or job_desc.qos) then return nil end

    local noted_class, noted_kind = (job_rec.admin_comment or ""):match(NOTE)
    local queued = {
        user = owner_of(job_desc, job_rec),
        gpu = noted_kind == "gpu" or asks_for_gpus(job_rec),
        minutes = minutes_of(job_rec.time_limit),
    }
    local job = {
        user = queued.user,
        -- Slurm may apply only part of an update, so a request to drop the GPUs is not believed.
        gpu = new_gpus or queued.gpu,
        minutes = new_time and minutes_of(job_desc.time_limit) or queued.minutes,
    }
    local name = class_for(job, job_desc.qos or queued_classes(job_rec.qos, noted_class))
    local reason, message = refusal(job, name)
    if reason then return reason, message end
    -- Slurm stores the new QoS first, and keeps it when the rest of the update fails.
    if job_desc.qos and job_rec.qos and job_rec.qos:lower() ~= name:lower() and modify_uid ~= 0 then
        reason, message = refusal(queued, name)
        if reason then return reason, "The new class must fit the job as it is; or submit it again. " .. message end
    end
    if not policy.enforce then return report_class(job, name) end
    if job_desc.qos then job_desc.qos = name:lower() end
end

local function error_code(reason)
    if reason == "time_out_of_range" or reason == "end_time" then return slurm.ESLURM_INVALID_TIME_LIMIT end
    return reason == "not_authorized" and slurm.ESLURM_ACCESS_DENIED or slurm.ESLURM_ACCOUNTING_POLICY
end

-- Slurm accepts a job whose script raises, hence the pcall.
local function decide(what, uid, check, ...)
    if #policy.classes == 0 then return slurm.SUCCESS end
    local ran, reason, message = pcall(check, ...)
    if not ran then
        reason, message = "error", "The QoS check failed; tell the cluster's administrators: " .. tostring(reason)
    end
    if reason == nil then return slurm.SUCCESS end
    local verb = policy.enforce and "refused" or "would refuse"
    slurm.log_info("PoolPolicy %s %s from uid %.0f (%s): %s", verb, what, uid, reason, message)
    if not policy.enforce then return slurm.SUCCESS end
    slurm.log_user("%s", message)
    return error_code(reason)
end

function slurm_job_submit(job_desc, part_list, submit_uid)
    return decide("a job", submit_uid, check_submission, job_desc, part_list)
end

function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
    return decide("an update", modify_uid, check_change, job_desc, job_rec, part_list, modify_uid)
end

return slurm.SUCCESS
