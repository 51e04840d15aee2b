# Nothing is compared here: one source alone is a feed that can be watched key by key.
reconciliations:
  sensors:
    live: true                          # also on recon-live.sensors.KEY, for NATS and MQTT clients
    matched: count                      # every sensor "matches"; that is not worth a message
    remember: 1d                        # how long a silent sensor's last reading is kept
    history: 1h
    sources:
      readings:
        subject: sensors.readings
        key: sensor
        expect: latest                  # each reading replaces the one before
        order_by: at                    # one that is older, or comes again, is a duplicate
        fields: {celsius: celsius, at: at}
