reconciliations:
  shop:
    within: 1s
    sources:
      orders:
        postgres: {url: "${DB}", table: public.orders}
        key: id
        fields: {amount: total}
      payments:
        postgres: {url: "${DB}", table: public.payments}
        key: order_id
        fields: {amount: paid}
    compare: {amount: decimal}
