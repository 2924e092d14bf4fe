-- Limits the jobs with the comment "limited" to two in the queue. It counts as MaxSubmitJobs does, which would need
-- an accounting database: each array task is a job, and so is a job that is still completing.
local MAX_JOB_COUNT, SUSPENDED, COMPLETING_FLAG = 2, 2, 0x8000

function slurm_job_submit(request)
  if request.comment ~= "limited" then
    return slurm.SUCCESS
  end
  local job_count = 1 + tonumber(string.match(request.array_inx or "0-0", "^0%-(%d+)"))
  for _, job in pairs(slurm.jobs) do
    if job.job_state % 0x100 <= SUSPENDED or math.floor(job.job_state / COMPLETING_FLAG) % 2 == 1 then
      job_count = job_count + math.max(job.array_task_cnt or 1, 1)
    end
  end
  if job_count > MAX_JOB_COUNT then
    slurm.log_user("QOSMaxSubmitJobPerUserLimit")
    return slurm.ERROR
  end
  return slurm.SUCCESS
end

function slurm_job_modify()
  return slurm.SUCCESS
end
