# The same three orders, as each of several services wraps them.
reconciliations:
  orders:
    within: 30s
    sources:
      shop:
        subject: wrapped.shop
        key: id
        fields: {amount: total}
      sns:
        subject: wrapped.sns
        where: {Type: Notification}          # and not a subscription notice
        key: Message.order.id                # Message is a string that holds JSON
        fields: {amount: Message.order.total}
      sqs:
        subject: wrapped.sqs
        each: Records
        where: {$message.Event: {exists: false}}   # a test event has no Records
        key: body.id
        fields: {amount: body.total}
      sns_in_sqs:
        subject: wrapped.sns_in_sqs
        each: Records
        key: body.Message.order.id           # a string within a string
        fields: {amount: body.Message.order.total}
      eventbridge:
        subject: wrapped.eventbridge
        where: {detail-type: Order Placed}
        key: detail.id
        fields: {amount: detail.total}
      kinesis:
        subject: wrapped.kinesis
        each: Records
        key: kinesis.data.id                 # data is base64
        fields: {amount: kinesis.data.total}
      cloudwatch:
        subject: wrapped.cloudwatch
        each: Records[*].kinesis.data.logEvents   # data is base64 of gzip
        key: message.id
        fields: {amount: message.total}
      cloudevents:
        subject: wrapped.cloudevents
        each: "[*]"                          # a batch, or one event in structured mode
        where: {type: shop.order.placed}
        key: {first: [data.id, data_base64.id]}
        fields: {amount: {first: [data.total, data_base64.total]}}
    compare:
      amount: {type: decimal}

  # CloudEvents in binary mode: the attributes are headers, which files do not have.
  headers:
    within: 30s
    sources:
      cloudevents:
        subject: wrapped.headers
        where: {$header.ce-type: shop.order.placed}
        key: $header.ce-subject
        id: $header.ce-id
        fields: {amount: total}
      ledger:
        subject: wrapped.ledger
        key: id
        fields: {amount: total}
    compare:
      amount: {type: decimal}
