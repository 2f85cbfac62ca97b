outside: true
