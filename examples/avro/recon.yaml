# Was each invoice paid? Payments come as Avro, with a schema registry's framing.
reconciliations:
  invoices:
    within: 1h
    sources:
      invoices:
        subject: billing.invoices
        key: invoice
        time: issued
        fields: {amount: total}
      payments:
        subject: bank.payments
        format: avro
        registry: {41: payment-1.avsc, 42: payment-2.avsc}   # 42 added the payer
        key: reference
        time: booked
        fields: {amount: amount, payer: payer}
    compare:
      amount: {type: decimal}
