"""Views: the user's files as attempts see them, with writes kept private.

slot            which view a job gets, and when it starts afresh
overlay         in a mount namespace, where the system allows one
copy            a copy of the project, with other writes refused
restriction     what processes are started under: `sandbox`, and the interceptor
interception    which restriction a job gets
write_policies  what the interceptor does about a write
lock_copies     what it does about a lock that another program holds
shared          the paths that stay real
kept            the writes that are kept, as the attempt reached a server
breakage        tells a failure that a view caused from the program's own
"""
