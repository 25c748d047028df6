"""Views: the user's files as attempts see them, with writes kept private.

slot      which view a job gets, and when it starts afresh
overlay   in a mount namespace, where the system allows one
copy      a copy of the project, with other writes refused by `restriction`
breakage  tells a failure that a view caused from the program's own
"""
