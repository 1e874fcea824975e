# PoolPolicy's drafts. In a list of users, null is everyone and [] is nobody.
format: 1
pool:
  early_preemption: true
  reservation_minutes: 45
  qos_mode: enforce
  default_minutes: 30
groups:
  analysis:
    members:
    - analysis01
    - analysis02
    - analysis03@other.example
  production:
    members:
    - simprod
    - recoprod@sample.example
    - calibprod
tiers:
  campaign:
    mode: preferred
    job_attribute: Purpose
    job_values:
    - sim
    - reco
    users:
    - simprod
    - group:analysis
    evict: true
  open:
    mode: open
    job_attribute: ''
    job_values: []
    users: null
    evict: false
  preferred:
    mode: preferred
    job_attribute: IsProduction
    job_values: []
    users: null
    evict: false
  production only:
    mode: restricted
    job_attribute: ''
    job_values: []
    users:
    - group:production
    evict: false
  restricted:
    mode: restricted
    job_attribute: IsProduction
    job_values: []
    users: null
    evict: false
sites:
  BigIron:
    tier: restricted
    hosts:
    - '*.bigiron.example'
    allowed_users: null
    denied_users: []
    gpu_jobs_only: false
    layout: keep
    hide_gpus: false
    cpus: null
    memory_mb: null
    disk_mb: null
    reserved_cpus: 0
    resource_slots: ''
    high_priority_users: null
    never_suspend: []
  Campus:
    tier: open
    hosts:
    - '*.campus.sample.example'
    allowed_users: null
    denied_users:
    - analysis12
    - analysis11@other.example
    - analysis09
    gpu_jobs_only: false
    layout: keep
    hide_gpus: false
    cpus: null
    memory_mb: null
    disk_mb: null
    reserved_cpus: 0
    resource_slots: ''
    high_priority_users: null
    never_suspend: []
  Harbour:
    tier: open
    hosts:
    - '*.harbour.sample.example'
    allowed_users: null
    denied_users:
    - analysis03
    gpu_jobs_only: true
    layout: partitionable
    hide_gpus: false
    cpus: 8
    memory_mb: 64000
    disk_mb: 100000
    reserved_cpus: 0
    resource_slots: ioslot,2,4GB,static; GPUs,type=main
    high_priority_users: null
    never_suspend: []
  Highland:
    tier: preferred
    hosts: []
    allowed_users: null
    denied_users: []
    gpu_jobs_only: false
    layout: keep
    hide_gpus: true
    cpus: null
    memory_mb: null
    disk_mb: null
    reserved_cpus: 0
    resource_slots: ''
    high_priority_users: null
    never_suspend: []
  Lakeside:
    tier: campaign
    hosts: []
    allowed_users: []
    denied_users: []
    gpu_jobs_only: false
    layout: keep
    hide_gpus: false
    cpus: null
    memory_mb: null
    disk_mb: null
    reserved_cpus: 0
    resource_slots: ''
    high_priority_users: null
    never_suspend: []
  Never published:
    tier: open
    hosts: []
    allowed_users: null
    denied_users: []
    gpu_jobs_only: false
    layout: keep
    hide_gpus: false
    cpus: null
    memory_mb: null
    disk_mb: null
    reserved_cpus: 0
    resource_slots: ''
    high_priority_users: null
    never_suspend: []
  New Mill:
    tier: open
    hosts:
    - '*.mill.sample.example'
    allowed_users:
    - simprod
    denied_users: []
    gpu_jobs_only: false
    layout: keep
    hide_gpus: false
    cpus: null
    memory_mb: null
    disk_mb: null
    reserved_cpus: 0
    resource_slots: ''
    high_priority_users: null
    never_suspend: []
  Observatory:
    tier: open
    hosts:
    - '*.observatory.sample.example'
    allowed_users: null
    denied_users: []
    gpu_jobs_only: false
    layout: suspendable
    hide_gpus: false
    cpus: null
    memory_mb: null
    disk_mb: null
    reserved_cpus: 0
    resource_slots: ''
    high_priority_users:
    - group:production
    never_suspend:
    - probe
  Released:
    tier: restricted
    hosts: []
    allowed_users: null
    denied_users: []
    gpu_jobs_only: false
    layout: keep
    hide_gpus: false
    cpus: null
    memory_mb: null
    disk_mb: null
    reserved_cpus: 0
    resource_slots: ''
    high_priority_users: null
    never_suspend: []
  Summit:
    tier: production only
    hosts:
    - '*.summit.sample.example'
    allowed_users: null
    denied_users: []
    gpu_jobs_only: false
    layout: static
    hide_gpus: false
    cpus: null
    memory_mb: null
    disk_mb: null
    reserved_cpus: 1
    resource_slots: ''
    high_priority_users: null
    never_suspend: []
  bigiron:
    tier: open
    hosts: []
    allowed_users: null
    denied_users:
    - analysis01
    gpu_jobs_only: false
    layout: keep
    hide_gpus: false
    cpus: null
    memory_mb: null
    disk_mb: null
    reserved_cpus: 0
    resource_slots: ''
    high_priority_users: null
    never_suspend: []
qos:
  gpu:
    kind: gpu
    min_minutes: 0
    max_minutes: 4320
    users:
    - group:production
    - analysis03
    - analysis04@sample.example
    automatic: false
    unlimited: false
  long:
    kind: cpu
    min_minutes: 60
    max_minutes: 10080
    users: null
    automatic: true
    unlimited: false
  short:
    kind: cpu
    min_minutes: 0
    max_minutes: 60
    users: null
    automatic: true
    unlimited: false
  staff:
    kind: any
    min_minutes: 0
    max_minutes: 60
    users:
    - simprod
    automatic: false
    unlimited: true
views:
  Analysis on pilots:
    job_constraint: IsProduction =!= true
    slot_constraint: GLIDEIN_ToDie > 0
  By arguments:
    job_constraint: regexp("hunter2", Args)
    slot_constraint: ''
  Production:
    job_constraint: IsProduction
    slot_constraint: ''
