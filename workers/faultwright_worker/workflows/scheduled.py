"""What a Temporal Schedule starts. It submits a run, which then has a workflow of its own."""

from datetime import timedelta

from temporalio import workflow


@workflow.defn(name="Scheduled", sandboxed=False)
class ScheduledWorkflow:
    @workflow.run
    async def run(self, schedule: str) -> str:
        said: str = await workflow.execute_activity(
            "fire",
            args=[schedule, workflow.info().workflow_id],
            result_type=str,
            start_to_close_timeout=timedelta(minutes=1),
        )
        return said
