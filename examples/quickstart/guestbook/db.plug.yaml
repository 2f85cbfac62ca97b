socket: postgres
required: true
