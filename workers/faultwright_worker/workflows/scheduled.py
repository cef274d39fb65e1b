"""What a Temporal Schedule of the first release starts. One may be in progress at an upgrade."""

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
