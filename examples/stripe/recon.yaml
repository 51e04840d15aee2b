# Was every order paid, and every refund paid back? The provider's webhooks against the shop's ledger.
reconciliations:
  charges:
    within: 10m
    remember: 4d                          # webhooks are retried for days
    sources:
      ledger:
        subject: shop.ledger
        key: order
        expect: many                      # a sale, and a negative entry for each refund
        id: entry
        time: booked
        fields: {amount: amount, currency: currency}
      provider:
        subject: provider.webhooks
        where:
          type: [charge.succeeded, refund.created]
          livemode: {not: false}
        json_schema: event.schema.json
        key: {path: data.object.metadata.order, case: upper, strip_prefix: order_}
        expect: many
        id: id                            # a retry has the same event id
        time: created
        fields:
          amount:
            product:
              - path: data.object.amount
                minor_units: data.object.currency
                exponents: {ISK: 2}       # this provider counts krónur in hundredths; ISO 4217 does not
              - {path: type, map: {charge.succeeded: 1, refund.created: -1}}
          currency: {path: data.object.currency, case: upper}
    compare:
      amount: decimal
      currency: text
