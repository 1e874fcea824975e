"""What the schedd's transform writes into a job's ad."""

CLASS = "PoolPolicyQos"
SECONDS = "PoolPolicyQosSeconds"
TIME_STATED = "PoolPolicyQosTimeStated"
GPU = "PoolPolicyQosGpu"
REASON = "PoolPolicyQosReason"
HOLD_AFTER = "PoolPolicyQosHoldAfter"
# The message of a factory's job that was refused after condor_submit had returned.
REFUSAL = "PoolPolicyQosRefusal"

DERIVED = (CLASS, SECONDS, TIME_STATED, GPU, REASON, HOLD_AFTER, REFUSAL)
