"""The one retry loop, which decides which attempt to make next and when to stop."""

from recrash.campaign.arm import Arm, Tally
from recrash.campaign.loop import Campaign
from recrash.campaign.order import Order
from recrash.campaign.progress import Progress
from recrash.campaign.rules import Rule, exactly

__all__ = ["Arm", "Campaign", "Order", "Progress", "Rule", "Tally", "exactly"]
