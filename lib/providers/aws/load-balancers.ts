/**
 * The hosted zones of AWS's load balancers, by region. Application Load Balancers share the classic ones'. GovCloud is
 * left out, because a public zone cannot hold an alias to it.
 */
const ZONES: Record<string, { classic: string; network: string } | undefined> = {
  'af-south-1': { classic: 'Z268VQBMOI5EKX', network: 'Z203XCE67M25HM' },
  'ap-east-1': { classic: 'Z3DQVH9N71FHZ0', network: 'Z12Y7K3UBGUAD1' },
  'ap-east-2': { classic: 'Z02789141MW7T1WBU19PO', network: 'Z09176273OC2HWIAUNYW' },
  'ap-northeast-1': { classic: 'Z14GRHDCWA56QT', network: 'Z31USIVHYNEOWT' },
  'ap-northeast-2': { classic: 'ZWKZPGTI48KDX', network: 'ZIBE1TIR4HY56' },
  'ap-northeast-3': { classic: 'Z5LXEXXYW11ES', network: 'Z1GWIQ4HH19I5X' },
  'ap-south-1': { classic: 'ZP97RAFLXTNZK', network: 'ZVDDRBQ08TROA' },
  'ap-south-2': { classic: 'Z0173938T07WNTVAEPZN', network: 'Z0711778386UTO08407HT' },
  'ap-southeast-1': { classic: 'Z1LMS91P8CMLE5', network: 'ZKVM4W9LS7TM' },
  'ap-southeast-2': { classic: 'Z1GM3OXH4ZPM65', network: 'ZCT6FZBF4DROD' },
  'ap-southeast-3': { classic: 'Z08888821HLRG5A9ZRTER', network: 'Z01971771FYVNCOVWJU1G' },
  'ap-southeast-4': { classic: 'Z09517862IB2WZLPXG76F', network: 'Z01156963G8MIIL7X90IV' },
  'ap-southeast-5': { classic: 'Z06010284QMVVW7WO5J', network: 'Z026317210H9ACVTRO6FB' },
  'ap-southeast-6': { classic: 'Z023301818UFJ50CIO0MV', network: 'Z01392953RKV2Q3RBP0KU' },
  'ap-southeast-7': { classic: 'Z0390008CMBRTHFGWBCB', network: 'Z054363131YWATEMWRG5L' },
  'ca-central-1': { classic: 'ZQSVJUPU6J1EY', network: 'Z2EPGBW3API2WT' },
  'ca-west-1': { classic: 'Z06473681N0SF6OS049SD', network: 'Z02754302KBB00W2LKWZ9' },
  'cn-north-1': { classic: 'Z1GDH35T77C1KE', network: 'Z3QFB96KMJ7ED6' },
  'cn-northwest-1': { classic: 'ZM7IZAIOVVDZF', network: 'ZQEIKTCZ8352D' },
  'eu-central-1': { classic: 'Z215JYRZR1TBD5', network: 'Z3F0SRJ5LGBH90' },
  'eu-central-2': { classic: 'Z06391101F2ZOEP8P5EB3', network: 'Z02239872DOALSIDCX66S' },
  'eu-north-1': { classic: 'Z23TAZ6LKFMNIO', network: 'Z1UDT6IFJ4EJM' },
  'eu-south-1': { classic: 'Z3ULH7SSC9OV64', network: 'Z23146JA1KNAFP' },
  'eu-south-2': { classic: 'Z0956581394HF5D5LXGAP', network: 'Z1011216NVTVYADP1SSV' },
  'eu-west-1': { classic: 'Z32O12XQLNTSW2', network: 'Z2IFOLAFXWLO4F' },
  'eu-west-2': { classic: 'ZHURV8PSTC4K8', network: 'ZD4D7Y8KGAS4G' },
  'eu-west-3': { classic: 'Z3Q77PNBQS71R4', network: 'Z1CMS0P5QUZ6D5' },
  'il-central-1': { classic: 'Z09170902867EHPV2DABU', network: 'Z0313266YDI6ZRHTGQY4' },
  'me-central-1': { classic: 'Z08230872XQRWHG2XF6I', network: 'Z00282643NTTLPANJJG2P' },
  'me-south-1': { classic: 'ZS929ML54UICD', network: 'Z3QSRYVP46NYYV' },
  'mx-central-1': { classic: 'Z023552324OKD1BB28BH5', network: 'Z02031231H3ID6HYJ9A7U' },
  'sa-east-1': { classic: 'Z2P70J7HTTTPLU', network: 'ZTK26PT1VY4CU' },
  'us-east-1': { classic: 'Z35SXDOTRQ7X7K', network: 'Z26RNL4JYFTOTI' },
  'us-east-2': { classic: 'Z3AADJGX6KTTL2', network: 'ZLMOA37VPKANP' },
  'us-west-1': { classic: 'Z368ELLRRE2KJ0', network: 'Z24FKFUX50B4VW' },
  'us-west-2': { classic: 'Z1H1FL5HABSF5', network: 'Z18D5FSROUN65G' },
}

/** The hosted zone that an alias to this hostname must name, if it is that of a load balancer in a known region. */
export function loadBalancerZone(hostname: string): string | undefined {
  const [, classic, network = ''] = /\.(?:([\w-]+)\.elb|elb\.([\w-]+))\.amazonaws\.com(?:\.cn)?$/.exec(hostname) ?? []
  return classic ? ZONES[classic]?.classic : ZONES[network]?.network
}
