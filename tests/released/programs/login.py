raise PermissionError("the server refused Bearer abcdefghijklmnopqrstuvwx for this user")
