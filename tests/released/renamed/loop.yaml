code: |
  import asyncio
  async def wait_for_ever():
      await asyncio.Event().wait()
  asyncio.run(wait_for_ever())
timeout: 2s
