title: OddBench
description: >-
  759 of OddBench's 790 sets, by the published protocol: each file's own split, at most 100,000
  rows, z-scores and default parameters. We could not obtain the 31 largest files. The published
  means are second-hand, and over all 790 sets and five seeds.
repeats: 1
threshold: mean-std  # Unlike a false-alarm rate, this holds out no training rows.
metric: roc_auc
reference: ensemble
scenarios: ["oddbench-*"]
families: {OddBench: "oddbench-*"}
detectors:
  ensemble:
    developed_on: [
      oddbench-AcademicPerformance, oddbench-AdversarialModelEvaluation, oddbench-AirQualityKolkata,
      oddbench-AmusementParkSafety, oddbench-AndroidMalwareDetection, oddbench-AttackIncidents,
      oddbench-AustinCrime, oddbench-BacillusEvolution, oddbench-BatteryDeviceAnomaly,
      oddbench-BehavioralTrials, oddbench-BikeSalesAge, oddbench-BirdAudioAnomaly,
      oddbench-BloodPressureAnomalies, oddbench-BondMarketAnomalies, oddbench-BugReportNgramIDF,
      oddbench-BuildingInspections, oddbench-BusTracking, oddbench-CADPartMatching,
      oddbench-CarMakeAnomaly, oddbench-CellMorphology, oddbench-ClaimReserves,
      oddbench-ClickFraudDetection, oddbench-ClinicalVariantOrigin, oddbench-CodeSurvival,
      oddbench-ColombiaEthnicity, oddbench-CovidTestingData, oddbench-CrimeFraudDetection,
      oddbench-CustomerComplaintResponse, oddbench-DAOProposalOutcome,
      oddbench-DallasShelterOutcomes, oddbench-DeliveryService, oddbench-DialogueIllocution,
      oddbench-DrivingBehavior, oddbench-EcoregionSoil, oddbench-ElectionVoterLists,
      oddbench-EntityAnomaly, oddbench-ExaminationOutcomes, oddbench-ExperimentalTrials,
      oddbench-FacilityStatus, oddbench-FinanceJobCategories, oddbench-FlightTracking,
      oddbench-FootMeasurementAnomalies, oddbench-FraudEventLog, oddbench-GameGathering,
      oddbench-GazeTracking, oddbench-GeneticVariation, oddbench-GeologicalRift,
      oddbench-GeospatialInvestigation, oddbench-HardwareDesignMetrics, oddbench-HealthBehavior,
      oddbench-HeroRarity, oddbench-HomicideCircumstance, oddbench-HousePriceSales,
      oddbench-HousingAnomaly, oddbench-HumanObjectInteraction, oddbench-HuntingCriteria,
      oddbench-HurricaneTracks, oddbench-IndiaAttackAnalysis, oddbench-IndustrialSensor,
      oddbench-KidneyDisease, oddbench-LabQAQCAnomalies, oddbench-LandslideVolume,
      oddbench-LiverpoolFollowSurvey, oddbench-LoanRepaymentTerms, oddbench-MalwareClassification,
      oddbench-MarineBiodiversity, oddbench-MaritimeSafety, oddbench-MobileMoneyTransactions,
      oddbench-MockCommunity, oddbench-ModelPerformance, oddbench-MouseInteractionPhase,
      oddbench-NFLPerformanceAnomalies, oddbench-NavigationBugReport, oddbench-NetworkActivity,
      oddbench-NewbornReferral, oddbench-NewsCheckFrequency, oddbench-OnlineContentMetrics,
      oddbench-OptimizationSolver, oddbench-PerformanceResult, oddbench-PhotoAnomalyDetection,
      oddbench-PinkChumDiet, oddbench-PlanetaryEmissions, oddbench-PoliceArrestFraud,
      oddbench-PriceValidation, oddbench-PsychologicalTrialValidity, oddbench-PublicExpenditure,
      oddbench-QualityControl, oddbench-RealEstateProperties, oddbench-RecordingDurationAnalysis,
      oddbench-RemoteSensingAnomalies, oddbench-RestaurantInspection, oddbench-RiskVulnerability,
      oddbench-RunStatus, oddbench-SafeDriverAnalysis, oddbench-SchoolTypeAnomaly,
      oddbench-SecurityIncidentCategorization, oddbench-ServerTestMetrics,
      oddbench-SpatialErrorDetection, oddbench-SpeciesTaxonomy, oddbench-StimuliNorming,
      oddbench-StockSymbolAnomaly, oddbench-StreamMonitoring, oddbench-StudentPerformance,
      oddbench-SubscriptionFraud, oddbench-SurveyAnomalyResponse, oddbench-TBAnomalyDetection,
      oddbench-TaskStatusMonitor, oddbench-TextMessageSpam, oddbench-ThyroidDisease,
      oddbench-TimeTrackingIssues, oddbench-TransactionService, oddbench-TranslationWorkflow,
      oddbench-TrialType, oddbench-TurnaroundValidation, oddbench-VehicleTelemetry,
      oddbench-WaterQualityCarbon, oddbench-WeatherEvents, oddbench-WebTraffic,
      oddbench-WineClassification, oddbench-WorkOvertimePatterns
    ]
  knn:
  rbfdd:
  dwsvdd:
  pyod-knn: {detector: pyod.models.knn.KNN}
  pyod-lof: {detector: pyod.models.lof.LOF}
  pyod-iforest: {detector: pyod.models.iforest.IForest}
  ecod:
  copod:
  hbos:
  pyod-pca:
    detector: pyod.models.pca.PCA
    notes:
      OddBench: >-
        PyOD 2.0.5 divides by a component's variance even where that is zero, and the version that
        runs here leaves such components out. The earlier formula closes most of the gap, as pca.md
        shows, but we do not know which version the authors ran.

published:
  source: TaskBridge (arXiv 2609.36968), Table 4
  metric: roc_auc
  tolerance: 0.01
  figures:
    pyod-knn: {OddBench: 0.7625}
    pyod-lof: {OddBench: 0.7417}
    pyod-iforest: {OddBench: 0.7126}
    ecod: {OddBench: 0.681}
    copod: {OddBench: 0.672}
    hbos: {OddBench: 0.6658}
    pyod-pca: {OddBench: 0.645}
    TaskBridge: {OddBench: 0.802}
    DTE-NP: {OddBench: 0.7696}
    TACTIC-Clean: {OddBench: 0.7524}
    OutFormer: {OddBench: 0.7416}
    DTE-C: {OddBench: 0.7346}
    FoMo-0D: {OddBench: 0.7265}
    OCSVM: {OddBench: 0.7188}
    ICL: {OddBench: 0.7182}
