"""Finds what a failure depends on.

investigation  the course of one run: the cases that it opens, and in which order
opening        the first look at a case, and the strategies that apply to it
suite          which tests of a suite to follow
earlier_runs   what the store has that an investigation can start from
conclusion     what was found, as the record that every format renders
engine/        survey, experiment, scheduler and confirmation
strategies/    one row for each way of looking for a cause
"""
