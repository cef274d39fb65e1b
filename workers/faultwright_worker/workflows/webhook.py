"""One webhook's workflow. It is apart from the run's, so that delivery can never change an outcome."""

from datetime import timedelta

from temporalio import workflow


@workflow.defn(name="Webhook", sandboxed=False)
class WebhookWorkflow:
    @workflow.run
    async def run(self, delivery: str) -> str:
        """The activity says when to try again, and when to give up."""
        state: str = await workflow.execute_activity(
            "deliver",
            delivery,
            result_type=str,
            summary="send the webhook to its receiver",
            start_to_close_timeout=timedelta(seconds=30),
        )
        return state
